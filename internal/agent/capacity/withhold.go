package capacity

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/offer"
)

// Gate decides whether a node lends at all.
type Gate struct {
	DryRun bool
	// WarmUp is how long a new or uncordoned node lends nothing: it is idle
	// only because the pods drained from elsewhere have yet to land on it.
	WarmUp time.Duration

	cordoned bool
	opened   time.Time
}

// Withheld returns the reasons for offering nothing at now.
func (g *Gate) Withheld(node *v1.Node, canLimit bool, now time.Time) []offer.Reason {
	// A cordoned node counts as warming up already. Otherwise waiting pods
	// would take it between the uncordoning and the agent's next sample.
	if g.cordoned || node.Spec.Unschedulable {
		g.opened = now
	}
	g.cordoned = node.Spec.Unschedulable

	var reasons []offer.Reason
	if g.DryRun {
		reasons = append(reasons, offer.DryRun)
	}
	if node.Labels[offer.LendLabel] == "false" {
		reasons = append(reasons, offer.LendingDisabled)
	}
	if g.WarmUp > 0 && min(now.Sub(node.CreationTimestamp.Time), now.Sub(g.opened)) < g.WarmUp {
		reasons = append(reasons, offer.WarmUp)
	}
	if !canLimit {
		reasons = append(reasons, offer.CgroupsNotWritable)
	}
	return reasons
}
