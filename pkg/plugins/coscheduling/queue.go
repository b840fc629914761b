package coscheduling

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/gang"
	"github.com/ebb-scheduler/ebb/internal/profile"
)

// PreEnqueue keeps members out of the queue while the rest are still being created.
func (pl *plugin) PreEnqueue(_ context.Context, pod *v1.Pod) *fwk.Status {
	if _, isMember := gangToJoin(pod); isMember && !pl.roster.Enqueue(pod) {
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
			rank.Gang, rank.Since = key, pl.roster.Since(queued.Pod)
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
// The roster activates members for all else.
//
// It is also the first call that comes once the profile is assembled.
func (pl *plugin) EventsToRegister(ctx context.Context) ([]fwk.ClusterEventWithHint, error) {
	if assembled, ok := pl.handle.(framework.Framework); ok {
		if err := pl.adaptTo(ctx, assembled.ListPlugins()); err != nil {
			return nil, fmt.Errorf("profile %q: %w", pl.handle.ProfileName(), err)
		}
	}
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown}, QueueingHintFn: pl.afterRoomAppears},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable}, QueueingHintFn: pl.afterRoomAppears},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update}, QueueingHintFn: afterPodChanges},
	}, nil
}

func (pl *plugin) adaptTo(ctx context.Context, plugins *schedulerconfig.Plugins) (err error) {
	position := func(set schedulerconfig.PluginSet, name string) int {
		return slices.IndexFunc(set.Enabled, func(p schedulerconfig.Plugin) bool { return p.Name == name })
	}
	if own := position(plugins.PostFilter, Name); own >= 0 && own < position(plugins.PostFilter, profile.Preemption) {
		return fmt.Errorf("%[1]s runs before %[2]s, and would reject a gang that could preempt. List %[1]s after %[2]s", Name, profile.Preemption)
	}
	if position(plugins.Permit, Name) >= 0 && position(plugins.Reserve, Name) < 0 {
		return fmt.Errorf("%s runs at permit but not at reserve, where it counts members. Enable it through multiPoint", Name)
	}
	// Other profiles lend nothing, and need no access to CustomNodeResources.
	if position(plugins.Filter, profile.Fit) >= 0 {
		pl.capacity.reports, err = cnr.NewWaker(ctx, pl.handle, cnr.Alike(offerGrew))
	}
	return err
}

func (pl *plugin) afterRoomAppears(_ klog.Logger, pod *v1.Pod, oldObj, _ any) (fwk.QueueingHint, error) {
	key, _ := gang.KeyOf(pod)
	if leaver, ok := oldObj.(*v1.Pod); ok {
		// Room that the gang itself gave up would make it spin.
		if own, _ := gang.KeyOf(leaver); own == key {
			return fwk.QueueSkip, nil
		}
	}
	if pl.roster.Standing(key).Hold != "" {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}

func afterPodChanges(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Pod](oldObj, newObj)
	if err != nil || before == nil || after == nil {
		return fwk.Queue, err
	}
	left, _ := gang.KeyOf(before)
	if joined, _ := gang.KeyOf(after); joined == left {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}
