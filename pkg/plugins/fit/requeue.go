package fit

import (
	"context"
	"fmt"
	"slices"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/usage"
)

// EventsToRegister covers pods and nodes. Reports wake pods through mayLetIn.
func (pl *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown}, QueueingHintFn: afterAssignedPodShrinks},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update}, QueueingHintFn: pl.afterPodChanges},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable}},
	}, nil
}

// afterAssignedPodShrinks also sees a pod go, finish or lose its nomination.
func afterAssignedPodShrinks(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Pod](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	var kept qos.Amounts
	if after != nil {
		kept = qos.Request(after)
	}
	if before != nil && qos.Request(before).Within(kept) {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}

// afterPodChanges must skip the scheduler's own writes to the pod, or each
// failed attempt would cause the next.
func (pl *plugin) afterPodChanges(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Pod](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	oldLevel, oldErr := pl.classifier.Level(before)
	newLevel, newErr := pl.classifier.Level(after)
	if oldLevel == newLevel && fmt.Sprint(oldErr) == fmt.Sprint(newErr) && equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}

// mayLetIn is the judge of whether a change of report may let a pod in, or ends
// a reason that it waits for.
func mayLetIn(chance cnr.Chance) func(*usage.Demand) bool {
	before, after := chance.Old, chance.New
	switch {
	case before == nil || chance.Reconsidered():
		return needsOffer
	case after == nil:
		return func(pod *usage.Demand) bool {
			return pod.LevelErr == nil && len(before.Taints) > 0 && !pod.NeedsOffer()
		}
	}
	lifted := slices.DeleteFunc(slices.Clone(before.Taints), func(taint nodev1alpha1.Taint) bool { return slices.Contains(after.Taints, taint) })
	offerHelps := judgeOffer(chance)
	return func(pod *usage.Demand) bool {
		applies := func(taint nodev1alpha1.Taint) bool { return taint.QoSLevel == "" || taint.QoSLevel == pod.Level }
		return pod.LevelErr == nil && (slices.ContainsFunc(lifted, applies) || offerHelps(pod))
	}
}

func needsOffer(pod *usage.Demand) bool { return pod.LevelErr == nil && pod.NeedsOffer() }

// judgeOffer is for a node that has a report both before and after.
func judgeOffer(chance cnr.Chance) func(*usage.Demand) bool {
	before, after := chance.Old, chance.New
	switch {
	case after.OfferErr != nil || after.Stale(chance.Now):
		return func(*usage.Demand) bool { return false }
	case before.OfferErr != nil || before.Stale(chance.Now):
		return needsOffer
	}
	var borrowed qos.Amounts
	for _, pod := range chance.Stayers {
		borrowed = borrowed.Plus(qos.Request(pod))
	}
	free := roomLeft(borrowed, after.Offer)
	return func(pod *usage.Demand) bool {
		grew := (pod.Reclaimed.MilliCPU > 0 && after.Offer.MilliCPU > before.Offer.MilliCPU) ||
			(pod.Reclaimed.Memory > 0 && after.Offer.Memory > before.Offer.Memory)
		return grew && pod.Reclaimed.Within(free)
	}
}

// watchNodes makes up for NodeResourcesFit's hint on Node events. That hint
// forgets ignoredResources, so it never retries a pod that requests reclaimed
// resources and lacked a pod slot or a device. Hints of this plugin cannot
// help, as they run only for pods that it rejected itself.
func (pl *plugin) watchNodes(nodes cache.SharedIndexInformer) error {
	_, err := nodes.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, isInInitialList bool) {
			if !isInInitialList {
				pl.waker.Reconsider(object.(*v1.Node).Name)
			}
		},
		UpdateFunc: func(oldObj, newObj any) {
			before, after := oldObj.(*v1.Node), newObj.(*v1.Node)
			upgraded := before.Status.NodeInfo.KubeletVersion != after.Status.NodeInfo.KubeletVersion // No event tells of this.
			if upgraded || !equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) {
				pl.waker.Reconsider(after.Name)
			}
		},
	})
	if err != nil {
		return fmt.Errorf("watch nodes: %w", err)
	}
	return nil
}
