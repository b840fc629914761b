package coscheduling

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
	"github.com/ebb-scheduler/ebb/internal/scheduler/wakeup"
)

// capacity checks a gang's minResources against the whole cluster.
type capacity struct {
	// requeuer returns nil if the profile does not place pods in lent capacity.
	requeuer func() *wakeup.Requeuer[struct{}]
	taken    usage.NodeMemo[gangPriority, resources.List]
}

func newCapacity(ctx context.Context, handle fwk.Handle) *capacity {
	return &capacity{requeuer: sync.OnceValue(func() *wakeup.Requeuer[struct{}] {
		// Other profiles need no access to CustomNodeResources.
		if !state.For(handle).Enabled().Runs(profile.Fit, profile.Filter) {
			return nil
		}
		requeuer, _ := wakeup.NewRequeuer(ctx, handle, wakeup.ForAllPods(offerGrew)) // That plugin has made one, so this cannot fail.
		return requeuer
	})}
}

// A gangPriority is whom a node's room is counted for.
type gangPriority struct {
	group    *gang.Group
	priority int32
}

// shortfall describes what the cluster lacks, counting as available what the
// gang's own members hold and what the pod could preempt.
func (c *capacity) shortfall(group *gang.Group, pod *v1.Pod, nodes []fwk.NodeInfo) string {
	wanted := group.MinResources()
	var offers usage.Offers
	if requeuer := c.requeuer(); requeuer != nil && (wanted.Of(resources.ReclaimedMilliCPU) > 0 || wanted.Of(resources.ReclaimedMemory) > 0) {
		offers = usage.Offers{Reports: requeuer.Watch(pod, struct{}{}), Now: requeuer.Now()}
	}
	var available resources.List
	who := gangPriority{group, corev1helpers.PodPriority(pod)}
	for _, node := range nodes {
		taken := c.taken.Get(node, who, func() resources.List { return takenFrom(who, node) })
		for _, want := range wanted {
			allocatable := amountOf(node.GetAllocatable(), want.Resource)
			if offers.Reports != nil && resources.IsReclaimed(want.Resource) {
				offer, _ := offers.Of(node.Node().Name)
				allocatable = offer.Of(want.Resource)
			}
			// A node that is overcommitted takes nothing from the others.
			available.Add(want.Resource, allocatable-taken.Of(want.Resource))
		}
	}
	return gang.Shortfall(wanted, available)
}

func takenFrom(who gangPriority, node fwk.NodeInfo) (taken resources.List) {
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		if key, _ := gang.KeyOf(pod); key != who.group.Key() && corev1helpers.PodPriority(pod) >= who.priority {
			taken.AddAll(usage.RequestList(info))
		}
	}
	return taken
}

// amountOf reads one resource, under both its names if it has two.
func amountOf(r fwk.Resource, name v1.ResourceName) int64 {
	amount := usage.AmountIn(r, name)
	switch name {
	case resources.ReclaimedMilliCPU:
		return resources.SaturatingAdd(amount, usage.AmountIn(r, resources.LegacyReclaimedMilliCPU))
	case resources.ReclaimedMemory:
		return resources.SaturatingAdd(amount, usage.AmountIn(r, resources.LegacyReclaimedMemory))
	default:
		return amount
	}
}

func offerGrew(event wakeup.ReportEvent) bool {
	before, after := event.Old, event.New
	return after != nil && (before == nil || before.OfferErr != nil || before.Stale(event.Now) || !after.Offer.Within(before.Offer))
}
