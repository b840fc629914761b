package fit

import (
	"context"
	"fmt"
	"slices"
	"time"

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

// mayLetIn reports whether a change of report may let the pod in, or alters the
// kind of reason that it waits for.
func mayLetIn(change cnr.Change, pod *usage.Demand, now time.Time) bool {
	before, after := change.Old, change.New
	switch {
	case pod.LevelErr != nil:
		return false
	case before == nil:
		return pod.NeedsOffer()
	case after == nil:
		return len(before.Taints) > 0 && !pod.NeedsOffer()
	case !slices.Equal(before.Taints, after.Taints):
		return true
	case !pod.NeedsOffer() || after.OfferErr != nil || after.Stale(now):
		return false
	case before.OfferErr != nil || before.Stale(now):
		return true
	default:
		grew := (pod.Reclaimed.MilliCPU > 0 && after.Offer.MilliCPU > before.Offer.MilliCPU) ||
			(pod.Reclaimed.Memory > 0 && after.Offer.Memory > before.Offer.Memory)
		return grew && pod.Reclaimed.Within(after.Offer)
	}
}

// nodeCacheLag is ample time for the scheduler's cache to apply a Node event
// that it was handed at the same moment as this plugin.
const nodeCacheLag = time.Second

// watchNodes makes up for NodeResourcesFit's hint on Node events. That hint
// forgets ignoredResources, so it never retries a pod that requests reclaimed
// resources and lacked a pod slot or a device. Hints of this plugin cannot
// help, as they run only for pods that it rejected itself.
func (pl *plugin) watchNodes(nodes cache.SharedIndexInformer) error {
	reconsider := func(node *v1.Node) {
		time.AfterFunc(nodeCacheLag, func() { pl.waker.Reconsider(node.Name) })
	}
	_, err := nodes.AddEventHandler(cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(object any, isInInitialList bool) {
			if !isInInitialList {
				reconsider(object.(*v1.Node))
			}
		},
		UpdateFunc: func(oldObj, newObj any) {
			before, after := oldObj.(*v1.Node), newObj.(*v1.Node)
			upgraded := before.Status.NodeInfo.KubeletVersion != after.Status.NodeInfo.KubeletVersion // No event tells of this.
			if upgraded || !equality.Semantic.DeepEqual(before.Status.Allocatable, after.Status.Allocatable) {
				reconsider(after)
			}
		},
	})
	if err != nil {
		return fmt.Errorf("watch nodes: %w", err)
	}
	return nil
}
