package topology

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

var _ usage.FastEvaluator = &plugin{}

// FastEval is Filter and Score wherever no zone plays a part.
func (pl *plugin) FastEval(state fwk.CycleState, pod *v1.Pod) usage.FastEval {
	p := pl.cycle(state, pod).pod
	return func(node *usage.NodeSummary) (usage.FastResult, int64) {
		switch {
		case p.Err() != nil:
			return usage.FastRejects, 0
		case p.Checked() && p.NeedsReport() && !node.Reported && !pl.allowUnreported:
			return usage.FastRejects, 0
		case node.MayAlign && (p.Checked() || p.Scored()), node.Reported && isDedicated(p):
			return usage.FastUnknown, 0
		case p.Scored():
			return usage.FastFits, 0
		default:
			return usage.FastFits, numa.MaxScore
		}
	}
}
