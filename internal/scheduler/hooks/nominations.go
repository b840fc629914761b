package hooks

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

// A TrackingQueue is the scheduler's queue, and records each call that can change
// what NominatedPodsForNode returns. A nomination changes no NodeInfo.
type TrackingQueue struct {
	schedulerqueue.SchedulingQueue

	mu    sync.Mutex
	dirty DirtySet[NominationChange]
}

// A NominationChange is of a pod whose entry in the queue has changed, and of the node
// that this may have nominated it to.
type NominationChange struct {
	Pod  types.UID
	Node string
}

// Take returns the changes since the last call.
func (q *TrackingQueue) Take() DirtySet[NominationChange] {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.dirty.take()
}

// MarkDirty must come after the queue has the change, or the node could be read too early.
func (q *TrackingQueue) MarkDirty(pod types.UID, node string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.dirty.add(NominationChange{pod, node})
}

func (q *TrackingQueue) Add(ctx context.Context, pod *v1.Pod) {
	defer q.MarkDirty(pod.UID, pod.Status.NominatedNodeName)
	q.SchedulingQueue.Add(ctx, pod)
}

func (q *TrackingQueue) Update(ctx context.Context, old, pod *v1.Pod) {
	defer q.MarkDirty(pod.UID, pod.Status.NominatedNodeName)
	q.SchedulingQueue.Update(ctx, old, pod)
}

func (q *TrackingQueue) Delete(logger klog.Logger, pod *v1.Pod) {
	defer q.MarkDirty(pod.UID, "")
	q.SchedulingQueue.Delete(logger, pod)
}

// Done matters because a nominee that was popped counts as an empty pod until it is back.
func (q *TrackingQueue) Done(pod types.UID) {
	defer q.MarkDirty(pod, "")
	q.SchedulingQueue.Done(pod)
}

func (q *TrackingQueue) AddUnschedulablePodIfNotPresent(logger klog.Logger, pod *framework.QueuedPodInfo, cycle int64) error {
	defer q.MarkDirty(pod.Pod.UID, "")
	return q.SchedulingQueue.AddUnschedulablePodIfNotPresent(logger, pod, cycle)
}

func (q *TrackingQueue) AddNominatedPod(logger klog.Logger, pod fwk.PodInfo, nominating *fwk.NominatingInfo) {
	node := pod.GetPod().Status.NominatedNodeName
	if nominating.Mode() == fwk.ModeOverride {
		node = nominating.NominatedNodeName
	}
	defer q.MarkDirty(pod.GetPod().UID, node)
	q.SchedulingQueue.AddNominatedPod(logger, pod, nominating)
}

func (q *TrackingQueue) UpdateNominatedPod(logger klog.Logger, old *v1.Pod, pod fwk.PodInfo) {
	defer q.MarkDirty(pod.GetPod().UID, pod.GetPod().Status.NominatedNodeName)
	q.SchedulingQueue.UpdateNominatedPod(logger, old, pod)
}

func (q *TrackingQueue) DeleteNominatedPodIfExists(pod *v1.Pod) {
	defer q.MarkDirty(pod.UID, "")
	q.SchedulingQueue.DeleteNominatedPodIfExists(pod)
}
