package overcommit

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/ebb-scheduler/ebb/internal/cnr"
)

// EventsToRegister covers pods and nodes. Reports wake pods through mayLetIn.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown}},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodScaleDown}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable | fwk.UpdateNodeAnnotation}, QueueingHintFn: afterNodeChanges},
	}, nil
}

// afterNodeChanges skips the annotations that this plugin does not read.
func afterNodeChanges(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Node](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	// Errors are never equal, so a malformed node counts as changed.
	if before != nil && inflationOf(before) == inflationOf(after) {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}

// mayLetIn reports whether a change of report may let a pod in. Heartbeats are
// annotations too, and must not.
func mayLetIn(chance cnr.Chance) bool {
	return chance.Old == nil || chance.New != nil && pinningOf(chance.Old) != pinningOf(chance.New)
}
