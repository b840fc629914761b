package topology

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/numa"
	"github.com/ebb-scheduler/ebb/internal/usage"
)

var _ usage.Glancer = &plugin{}

// Glance is Filter and Score wherever no zone plays a part.
func (pl *plugin) Glance(state fwk.CycleState, pod *v1.Pod) usage.Glance {
	p := pl.cycle(state, pod).pod
	return func(node *usage.Gauge) (usage.Sight, int64) {
		switch {
		case p.Err() != nil:
			return usage.Refuses, 0
		case p.Checked() && p.NeedsReport() && !node.Reported && !pl.allowUnreported:
			return usage.Refuses, 0
		case node.MayAlign && (p.Checked() || p.Scored()):
			return usage.Unsure, 0
		case p.Scored():
			return usage.Passes, 0
		default:
			return usage.Passes, numa.MaxScore
		}
	}
}
