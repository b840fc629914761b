package coscheduling

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/internal/scheduler/wakeup"
)

// PreEnqueue keeps members out of the queue while the rest are still being created.
func (pl *plugin) PreEnqueue(_ context.Context, pod *v1.Pod) *fwk.Status {
	if _, isMember := gangToJoin(pod); isMember && !pl.gangs.Enqueue(pod) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for the rest of the PodGroup to be created")
	}
	return nil
}

// Less keeps the members of a gang together.
func (pl *plugin) Less(a, b fwk.QueuedEntityInfo) bool { return pl.rank(a).Before(pl.rank(b)) }

func (pl *plugin) rank(entity fwk.QueuedEntityInfo) gang.Rank {
	rank := gang.Rank{Priority: entity.GetPriority(), Since: queuedSince(entity)}
	if queued, ok := entity.(*framework.QueuedPodInfo); ok {
		rank.Gang.Namespace, rank.UID = queued.Pod.Namespace, queued.Pod.UID
		if key, isMember := gangToJoin(queued.Pod); isMember {
			rank.Gang, rank.Since = key, pl.gangs.Since(queued.Pod)
		}
	}
	return rank
}

const (
	// attemptsInPlace lets a pod that preempts, or just misses, stay ahead of newer ones.
	attemptsInPlace = 3
	// flushYield is for how long newer pods go ahead of one that the queue's periodic
	// flush retries. Nothing has happened to help it, and a large backlog takes minutes.
	flushYield = 5 * time.Minute
)

// queuedSince is a lone pod's first enqueue, until it has failed too often. Were it
// always that, a backlog that events keep retrying would starve every newer pod.
func queuedSince(entity fwk.QueuedEntityInfo) time.Time {
	if queued, ok := entity.(*framework.QueuedPodInfo); ok && queued.WasFlushedFromUnschedulable {
		return queued.FlushTimestamp.Add(flushYield)
	}
	if entity.GetUnschedulableCount() > attemptsInPlace {
		return entity.GetTimestamp()
	}
	return ptr.Deref(entity.GetInitialAttemptTimestamp(), entity.GetTimestamp())
}

// EventsToRegister covers a gang's minResources, and a pod that changes gangs.
// The gang manager activates members for all else.
//
// It is also the only call that can refuse an assembled profile.
func (pl *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	if err := checkProfile(pl.shared.Enabled()); err != nil {
		return nil, fmt.Errorf("profile %q: %w", pl.handle.ProfileName(), err)
	}
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown}, QueueingHintFn: pl.isSchedulableAfterCapacityChange},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable}, QueueingHintFn: pl.isSchedulableAfterCapacityChange},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update}, QueueingHintFn: isSchedulableAfterPodChange},
	}, nil
}

func checkProfile(plugins profile.Plugins) error {
	if postFilter := plugins.At(profile.PostFilter); postFilter.Enables(Name) && postFilter.Index(Name) < postFilter.Index(profile.Preemption) {
		return fmt.Errorf("%[1]s runs before %[2]s, and would reject a gang that could preempt. List %[1]s after %[2]s", Name, profile.Preemption)
	}
	if plugins.Runs(Name, profile.Permit) && !plugins.Runs(Name, profile.Reserve) {
		return fmt.Errorf("%s runs at permit but not at reserve, where it counts members. Enable it through multiPoint", Name)
	}
	return nil
}

func (pl *plugin) isSchedulableAfterCapacityChange(logger klog.Logger, pod *v1.Pod, oldObj, _ any) (fwk.QueueingHint, error) {
	key, _ := gang.KeyOf(pod)
	if leaver, ok := oldObj.(*v1.Pod); ok {
		// Room that the gang itself gave up would make it spin.
		if own, _ := gang.KeyOf(leaver); own == key {
			return wakeup.Hint(logger, pod, "a member of its gang went", false), nil
		}
	}
	return wakeup.Hint(logger, pod, "capacity was freed or added", pl.gangs.Status(key).BlockedReason == ""), nil
}

func isSchedulableAfterPodChange(logger klog.Logger, pod *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Pod](oldObj, newObj)
	if err != nil || before == nil || after == nil {
		return fwk.Queue, err
	}
	left, _ := gang.KeyOf(before)
	joined, _ := gang.KeyOf(after)
	return wakeup.Hint(logger, pod, "the pod changed", joined != left), nil
}
