package topology

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/numa"
)

// EventsToRegister covers pods and nodes. Reports wake pods through mayLetIn.
func (pl *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	events := []fwk.ClusterEventWithHint{
		// A report can list any pod, so any pod may free a zone.
		{Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Delete | fwk.UpdatePodScaleDown}},
		{Event: fwk.ClusterEvent{Resource: fwk.TargetPod, ActionType: fwk.Update}, QueueingHintFn: pl.afterPodChanges},
		{Event: fwk.ClusterEvent{Resource: fwk.Node, ActionType: fwk.Add}},
	}
	if pl.rules.Native {
		events = append(events, fwk.ClusterEventWithHint{
			Event: fwk.ClusterEvent{Resource: fwk.AssignedPod, ActionType: fwk.Update}, QueueingHintFn: afterInitContainersEnd,
		})
	}
	return events, nil
}

// afterPodChanges must skip the scheduler's own writes to the pod, or each
// failed attempt would cause the next.
func (pl *plugin) afterPodChanges(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	oldPod, newPod, err := schedutil.As[*v1.Pod](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	before, after := pl.rules.NewPod(oldPod), pl.rules.NewPod(newPod)
	if before.Signature() == after.Signature() && fmt.Sprint(before.Err()) == fmt.Sprint(after.Err()) {
		return fwk.QueueSkip, nil
	}
	return fwk.Queue, nil
}

// afterInitContainersEnd catches memory that comes free with no change of report.
func afterInitContainersEnd(_ klog.Logger, _ *v1.Pod, oldObj, newObj any) (fwk.QueueingHint, error) {
	before, after, err := schedutil.As[*v1.Pod](oldObj, newObj)
	if err != nil {
		return fwk.Queue, err
	}
	if len(after.Spec.InitContainers) > 0 && !numa.Initialized(before) && numa.Initialized(after) {
		return fwk.Queue, nil
	}
	return fwk.QueueSkip, nil
}

// mayLetIn reports whether a change of report may let the pod in, or alters the
// reason that it waits for.
func (pl *plugin) mayLetIn(change cnr.Change, pod *numa.Pod) bool {
	before, after := change.Old, change.New
	switch {
	case before == nil:
		return pod.NeedsReport() && !pl.allowUnreported
	case after == nil && pod.NeedsReport() && !pl.allowUnreported:
		return false
	case after != nil && before.Topology.Digest == after.Topology.Digest:
		return false
	default:
		return pl.rules.Constrains(&before.Topology, pod) || pod.NeedsReport() && pl.malformed(before)
	}
}
