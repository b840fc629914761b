package capacity

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/report"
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
func (g *Gate) Withheld(node *v1.Node, pods []*sample.Pod, now time.Time) []report.WithholdReason {
	// A cordoned node counts as warming up already. Otherwise waiting pods
	// would take it between the uncordoning and the agent's next sample.
	if g.cordoned || node.Spec.Unschedulable {
		g.opened = now
	}
	g.cordoned = node.Spec.Unschedulable

	var reasons []report.WithholdReason
	if g.DryRun {
		reasons = append(reasons, report.DryRun)
	}
	if node.Labels[report.LendLabel] == "false" {
		reasons = append(reasons, report.LendingDisabled)
	}
	if g.WarmUp > 0 && min(now.Sub(node.CreationTimestamp.Time), now.Sub(g.opened)) < g.WarmUp {
		reasons = append(reasons, report.WarmUp)
	}
	if slices.ContainsFunc(pods, (*sample.Pod).ForbidsLending) {
		reasons = append(reasons, report.ForbiddenByPod)
	}
	return reasons
}
