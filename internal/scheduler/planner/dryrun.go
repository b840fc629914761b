package planner

import (
	"context"
	"fmt"

	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// dryRun runs the profile's filters on copies of a node and of the cycle's state.
type dryRun struct {
	*attempt
	ctx     context.Context // the scheduling cycle's, which a dry run does not outlive
	scratch fwk.CycleState
	info    fwk.NodeInfo
}

func (a *attempt) dryRun(ctx context.Context, node *preempt.Node) (preempt.DryRun, error) {
	info, err := a.nodes.Get(node.Name)
	if err != nil {
		return nil, err
	}
	if err := usage.FinishPreFilter(a.state); err != nil {
		return nil, err
	}
	return &dryRun{attempt: a, ctx: ctx, scratch: a.state.Clone(), info: info.Snapshot()}, nil
}

func (d *dryRun) Remove(r *preempt.PodInfo) error {
	pod, node, err := d.locate(r)
	if err != nil {
		return err
	}
	if node == d.info {
		if err := node.RemovePod(klog.FromContext(d.ctx), pod.GetPod()); err != nil {
			return err
		}
	}
	return d.handle.RunPreFilterExtensionRemovePod(d.ctx, d.scratch, d.preemptor.Pod, pod, node).AsError()
}

func (d *dryRun) Add(r *preempt.PodInfo) error {
	pod, node, err := d.locate(r)
	if err != nil {
		return err
	}
	if node == d.info {
		node.AddPodInfo(pod)
	}
	return d.handle.RunPreFilterExtensionAddPod(d.ctx, d.scratch, d.preemptor.Pod, pod, node).AsError()
}

func (d *dryRun) Fits() (bool, []string, error) {
	status := d.nominees.filter(d.ctx, d.handle, d.scratch, d.preemptor.Pod, d.info)
	switch {
	case status.IsSuccess():
		return true, nil, nil
	case status.IsRejected():
		return false, status.Reasons(), nil
	default:
		return false, nil, status.AsError()
	}
}

// locate returns a pod's entry in the snapshot, and its node: the dry run's own
// copy or, for a group's member elsewhere, the snapshot's, which must not change.
func (d *dryRun) locate(r *preempt.PodInfo) (fwk.PodInfo, fwk.NodeInfo, error) {
	node, err := d.nodes.Get(r.Spec.NodeName)
	if err != nil {
		return nil, nil, err
	}
	for _, pod := range node.GetPods() {
		if pod.GetPod().UID != r.UID {
			continue
		}
		if r.Spec.NodeName == d.info.Node().Name {
			return pod, d.info, nil
		}
		return pod, node, nil
	}
	return nil, nil, fmt.Errorf("pod %s is not on node %s", klog.KObj(r), r.Spec.NodeName)
}
