package overcommit

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/ebb-scheduler/ebb/internal/scheduler/wakeup"
)

// EventsToRegister covers pods and nodes. Reports wake pods through isSchedulableAfterReportChange.
func (*plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown}},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.UpdatePodScaleDown}},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add | fwk.UpdateNodeAllocatable | fwk.UpdateNodeAnnotation}, QueueingHintFn: isSchedulableAfterNodeChange},
	}, nil
}

// isSchedulableAfterNodeChange skips the annotations that this plugin does not read.
func isSchedulableAfterNodeChange(logger klog.Logger, pod *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Node](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	// Errors are never equal, so a malformed node counts as changed.
	return wakeup.Hint(logger, pod, "a node changed", before == nil || inflationOf(before) != inflationOf(after)), nil
}

// isSchedulableAfterReportChange reports whether a change of report may let a pod in. Heartbeats are
// annotations too, and must not.
func isSchedulableAfterReportChange(event wakeup.ReportEvent) bool {
	return event.Old == nil || event.New != nil && pinningOf(event.Old) != pinningOf(event.New)
}
