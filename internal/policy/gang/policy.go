package gang

import "time"

const (
	// MaxWait is the longest that the scheduler lets a pod wait in Permit.
	MaxWait = 15 * time.Minute

	firstBackoff   = time.Second
	longestBackoff = 10 * time.Second
)

// Policy is a profile's patience with gangs.
type Policy struct {
	// Wait is the timeout of a group that has none of its own.
	Wait time.Duration
	// MinBackoff is the least pause after a rejection.
	MinBackoff time.Duration
	// RejectPercent is the share of minMember that a gang may lack and keep its nodes.
	RejectPercent int
}

// Backoff returns the pause after the nth rejection in a row, counting from 1.
func (p Policy) Backoff(n int) time.Duration {
	const enoughDoublings = 4
	return max(min(firstBackoff<<min(n-1, enoughDoublings), longestBackoff), p.MinBackoff)
}

// GivesUp reports whether a gang should free its nodes, now that this many of
// its unplaced members have found none. It does not while the others may yet
// suffice: one spare member that fits nowhere must not stop the rest for good.
func (p Policy) GivesUp(q Quorum, failed int) bool {
	if q.Met() || q.Eligible-failed >= q.Group.Need() {
		return false
	}
	return 100*int64(q.Missing()) > int64(p.RejectPercent)*int64(q.Group.Spec.MinMember)
}
