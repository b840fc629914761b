package fastpath

import (
	"context"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerqueue "k8s.io/kubernetes/pkg/scheduler/backend/queue"
)

// minSweep is how many nodes may be noted before any but the scheduling loop checks them.
const minSweep = 1 << 10

// nominations is the scheduler's queue, with a note of the nodes that pods are
// nominated to. Upstream cannot list those, and a nomination changes no NodeInfo.
type nominations struct {
	schedulerqueue.SchedulingQueue

	mu    sync.Mutex
	noted sets.Set[string]
	// sweepAt bounds the notes of a standby scheduler, whose loop never asks.
	sweepAt int
}

func newNominations(queue schedulerqueue.SchedulingQueue) *nominations {
	return &nominations{SchedulingQueue: queue, noted: sets.New[string](), sweepAt: minSweep}
}

// nodes returns those that have a nominated pod now.
func (n *nominations) nodes() sets.Set[string] {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.sweep()
	return n.noted.Clone()
}

func (n *nominations) sweep() {
	for node := range n.noted {
		if len(n.NominatedPodsForNode(node)) == 0 {
			n.noted.Delete(node)
		}
	}
	n.sweepAt = 2*len(n.noted) + minSweep
}

// note comes after the queue has heard, or a sweep could drop it as empty.
func (n *nominations) note(node string) {
	if node == "" {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.noted.Insert(node).Len() >= n.sweepAt {
		n.sweep()
	}
}

func (n *nominations) Add(ctx context.Context, pod *v1.Pod) {
	n.SchedulingQueue.Add(ctx, pod)
	n.note(pod.Status.NominatedNodeName)
}

func (n *nominations) Update(ctx context.Context, old, pod *v1.Pod) {
	n.SchedulingQueue.Update(ctx, old, pod)
	n.note(pod.Status.NominatedNodeName)
}

func (n *nominations) AddNominatedPod(logger klog.Logger, pod fwk.PodInfo, nominating *fwk.NominatingInfo) {
	n.SchedulingQueue.AddNominatedPod(logger, pod, nominating)
	if nominating.Mode() == fwk.ModeOverride {
		n.note(nominating.NominatedNodeName)
	} else {
		n.note(pod.GetPod().Status.NominatedNodeName)
	}
}

func (n *nominations) UpdateNominatedPod(logger klog.Logger, old *v1.Pod, pod fwk.PodInfo) {
	n.SchedulingQueue.UpdateNominatedPod(logger, old, pod)
	n.note(pod.GetPod().Status.NominatedNodeName)
}
