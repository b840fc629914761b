package capacity

import (
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Pace keeps an offer from flapping. It falls at once, rises in steps, and ignores small changes.
type Pace struct {
	MinStep, MaxStep resources.Amounts
	// RisePeriod is how long an offer stands before it may rise.
	RisePeriod time.Duration
}

// Next returns what to offer of r, given an offer that has stood for age.
func (p Pace) Next(r resources.Kind, published, target int64, age time.Duration) int64 {
	switch {
	case target == 0 || published-target >= p.MinStep.Get(r):
		return target
	case target-published >= p.MinStep.Get(r) && age >= p.RisePeriod:
		return published + min(target-published, p.MaxStep.Get(r))
	default:
		return published
	}
}

// Outdated reports whether published terms mislead enough to be rewritten
// although the offer stands: the reasons for withholding it have changed, or
// what it would have been.
func (p Pace) Outdated(published, current report.Terms) bool {
	if !slices.Equal(published.Withheld, current.Withheld) {
		return true
	}
	was, is := Targets(published), Targets(current)
	drift := was.Minus(is).Plus(is.Minus(was))
	for _, r := range resources.Kinds() {
		if len(current.Withheld) > 0 && drift.Get(r) >= max(1, p.MinStep.Get(r)) {
			return true
		}
	}
	return false
}

// Targets returns what terms allow a node to lend, whether or not it is withheld.
func Targets(terms report.Terms) resources.Amounts {
	return resources.Amounts{MilliCPU: terms.CPU.Target, Memory: terms.Memory.Target}
}
