package sample

import "time"

// Streak times a condition that has held without a break.
type Streak struct {
	holds       bool
	since, last time.Time
}

// Observe records whether the condition holds at a time.
func (s *Streak) Observe(holds bool, at time.Time) {
	if !s.holds || at.Before(s.last) {
		s.since = at
	}
	s.holds, s.last = holds, at
}

// AtLeast reports whether the condition held when last observed, and had for d.
func (s *Streak) AtLeast(d time.Duration) bool {
	return s.holds && s.last.Sub(s.since) >= d
}

// LongerThan reports whether the condition held when last observed, and had for more than d.
func (s *Streak) LongerThan(d time.Duration) bool {
	return s.holds && s.last.Sub(s.since) > d
}
