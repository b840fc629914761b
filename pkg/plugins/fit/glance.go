package fit

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/usage"
)

var _ usage.Glancer = &plugin{}

// Glance is Filter and Score for a node whose report has no taints.
func (pl *plugin) Glance(state fwk.CycleState, pod *v1.Pod) usage.Glance {
	demand := pl.cycle(state, pod).demand
	needsOffer, strategy := demand.NeedsOffer(), pl.strategyFor(demand)
	var buffer usage.LoadBuffer
	return func(node *usage.Gauge) (usage.Sight, int64) {
		switch {
		case needsOffer && (!node.Lends || !demand.Reclaimed.Within(roomLeft(node.Borrowed(), node.Offer))):
			return usage.Refuses, 0
		case node.Tainted || demand.LevelErr != nil || demand.InitBorrows:
			return usage.Unsure, 0
		}
		loads, _ := pl.meter.GaugedLoads(&buffer, demand, node) // No loads score 0.
		return usage.Passes, strategy.Score(loads)
	}
}
