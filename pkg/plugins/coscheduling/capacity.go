package coscheduling

import (
	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/gang"
	"github.com/ebb-scheduler/ebb/internal/nodememo"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/saturate"
	"github.com/ebb-scheduler/ebb/internal/usage"
)

// capacity checks a gang's minResources against the whole cluster.
type capacity struct {
	// reports is nil if the profile does not place pods in lent capacity.
	reports *cnr.Waker[struct{}]
	taken   nodememo.Memo[claimant, gang.Amounts]
}

// A claimant is whom a node's room is counted for.
type claimant struct {
	group    *gang.Group
	priority int32
}

// shortfall describes what the cluster lacks, counting as available what the
// gang's own members hold and what the pod could preempt.
func (c *capacity) shortfall(group *gang.Group, pod *v1.Pod, nodes []fwk.NodeInfo) string {
	wanted, available := group.MinResources(), gang.Amounts{}
	var offers usage.Offers
	if c.reports != nil && (wanted[qos.ReclaimedMilliCPU] > 0 || wanted[qos.ReclaimedMemory] > 0) {
		offers.Reports = c.reports.Watch(pod, struct{}{})
		offers.Now = c.reports.Now()
	}

	who := claimant{group, corev1helpers.PodPriority(pod)}
	for _, node := range nodes {
		taken := c.taken.Get(node, who, func() gang.Amounts { return takenFrom(who, wanted, node) })
		for name := range wanted {
			allocatable := amountOf(node.GetAllocatable(), name)
			if offers.Reports != nil && qos.IsReclaimedResource(name) {
				offer, _ := offers.Of(node.Node().Name)
				allocatable = offer.Of(name)
			}
			// A node that is overdrawn takes nothing from the others.
			available.Add(name, max(0, allocatable-taken[name]))
		}
	}
	return wanted.Shortfall(available)
}

func takenFrom(who claimant, wanted gang.Amounts, node fwk.NodeInfo) gang.Amounts {
	taken := make(gang.Amounts, len(wanted))
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		if key, _ := gang.KeyOf(pod); key == who.group.Key() || corev1helpers.PodPriority(pod) < who.priority {
			continue
		}
		taken.Add(v1.ResourcePods, 1)
		for name := range wanted {
			taken.Add(name, amountOf(info.CalculateResource().Resource, name))
		}
	}
	return taken
}

// amountOf reads one resource, under both its names if it has two.
func amountOf(r fwk.Resource, name v1.ResourceName) int64 {
	amount := usage.Amount(r, name)
	switch name {
	case qos.ReclaimedMilliCPU:
		return saturate.Add(amount, usage.Amount(r, qos.LegacyReclaimedMilliCPU))
	case qos.ReclaimedMemory:
		return saturate.Add(amount, usage.Amount(r, qos.LegacyReclaimedMemory))
	default:
		return amount
	}
}

func offerGrew(chance cnr.Chance) bool {
	before, after := chance.Old, chance.New
	return after != nil && (before == nil || before.OfferErr != nil || before.Stale(chance.Now) || !after.Offer.Within(before.Offer))
}
