package fastpath

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerqueue "k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// nominations is the scheduler's queue, with a note of each call that can change
// what NominatedPodsForNode returns. A nomination changes no NodeInfo.
type nominations struct {
	schedulerqueue.SchedulingQueue

	mu    sync.Mutex
	notes notes[mention]
}

// A mention is of a pod whose entry in the queue has changed, and of the node
// that this may have nominated it to.
type mention struct {
	pod  types.UID
	node string
}

func (n *nominations) take() notes[mention] {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.notes.take()
}

// note comes after the queue has heard, or the node could be read too early.
func (n *nominations) note(pod types.UID, node string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.notes.add(mention{pod, node})
}

func (n *nominations) Add(ctx context.Context, pod *v1.Pod) {
	defer n.note(pod.UID, pod.Status.NominatedNodeName)
	n.SchedulingQueue.Add(ctx, pod)
}

func (n *nominations) Update(ctx context.Context, old, pod *v1.Pod) {
	defer n.note(pod.UID, pod.Status.NominatedNodeName)
	n.SchedulingQueue.Update(ctx, old, pod)
}

func (n *nominations) Delete(logger klog.Logger, pod *v1.Pod) {
	defer n.note(pod.UID, "")
	n.SchedulingQueue.Delete(logger, pod)
}

// Done matters because a nominee that was popped counts as an empty pod until it is back.
func (n *nominations) Done(pod types.UID) {
	defer n.note(pod, "")
	n.SchedulingQueue.Done(pod)
}

func (n *nominations) AddUnschedulablePodIfNotPresent(logger klog.Logger, pod *framework.QueuedPodInfo, cycle int64) error {
	defer n.note(pod.Pod.UID, "")
	return n.SchedulingQueue.AddUnschedulablePodIfNotPresent(logger, pod, cycle)
}

func (n *nominations) AddNominatedPod(logger klog.Logger, pod fwk.PodInfo, nominating *fwk.NominatingInfo) {
	node := pod.GetPod().Status.NominatedNodeName
	if nominating.Mode() == fwk.ModeOverride {
		node = nominating.NominatedNodeName
	}
	defer n.note(pod.GetPod().UID, node)
	n.SchedulingQueue.AddNominatedPod(logger, pod, nominating)
}

func (n *nominations) UpdateNominatedPod(logger klog.Logger, old *v1.Pod, pod fwk.PodInfo) {
	defer n.note(pod.GetPod().UID, pod.GetPod().Status.NominatedNodeName)
	n.SchedulingQueue.UpdateNominatedPod(logger, old, pod)
}

func (n *nominations) DeleteNominatedPodIfExists(pod *v1.Pod) {
	defer n.note(pod.UID, "")
	n.SchedulingQueue.DeleteNominatedPodIfExists(pod)
}
