package fastpath

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
)

// A journal is the scheduler's cache, with a note of the nodes that each call
// touches. Comparing every node's generation instead would cost more than all else.
type journal struct {
	schedulercache.Cache

	// mu makes a change and its note one step, so a snapshot has both or neither.
	mu sync.Mutex
	// inCache has not reached the snapshot yet, and inSnapshot has not been taken.
	inCache, inSnapshot notes[string]
}

// take returns the nodes that have changed in the snapshot since the last call.
func (j *journal) take() notes[string] {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.inSnapshot.take()
}

func (j *journal) UpdateSnapshot(logger klog.Logger, snapshot *schedulercache.Snapshot) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	nodes := j.inCache.take()
	j.inSnapshot.lost = j.inSnapshot.lost || nodes.lost
	j.inSnapshot.add(nodes.changed...)
	return j.Cache.UpdateSnapshot(logger, snapshot)
}

// note locks the journal until its result is unlocked.
func (j *journal) note(node string) *sync.Mutex {
	j.mu.Lock()
	j.inCache.add(node)
	return &j.mu
}

// notePod notes too where the cache has the pod: another scheduler may have bound it elsewhere.
func (j *journal) notePod(pod *v1.Pod) *sync.Mutex {
	locked := j.note(pod.Spec.NodeName)
	if cached, err := j.GetPod(pod); err == nil {
		j.inCache.add(cached.Spec.NodeName)
	}
	return locked
}

func (j *journal) AssumePod(logger klog.Logger, pod *v1.Pod) error {
	defer j.note(pod.Spec.NodeName).Unlock()
	return j.Cache.AssumePod(logger, pod)
}

func (j *journal) ForgetPod(logger klog.Logger, pod *v1.Pod) error {
	defer j.note(pod.Spec.NodeName).Unlock()
	return j.Cache.ForgetPod(logger, pod)
}

func (j *journal) RemoveAssumedPod(logger klog.Logger, pod *v1.Pod) error {
	defer j.note(pod.Spec.NodeName).Unlock()
	return j.Cache.RemoveAssumedPod(logger, pod)
}

func (j *journal) AddPod(logger klog.Logger, pod *v1.Pod) error {
	defer j.notePod(pod).Unlock()
	return j.Cache.AddPod(logger, pod)
}

func (j *journal) UpdatePod(logger klog.Logger, old, pod *v1.Pod) error {
	defer j.note(pod.Spec.NodeName).Unlock()
	return j.Cache.UpdatePod(logger, old, pod)
}

func (j *journal) RemovePod(logger klog.Logger, pod *v1.Pod) error {
	defer j.notePod(pod).Unlock()
	return j.Cache.RemovePod(logger, pod)
}

// AddNode needs a note for a node that was removed since the last snapshot, and so keeps its place.
func (j *journal) AddNode(logger klog.Logger, node *v1.Node) {
	defer j.note(node.Name).Unlock()
	j.Cache.AddNode(logger, node)
}

func (j *journal) UpdateNode(logger klog.Logger, old, node *v1.Node) {
	defer j.note(node.Name).Unlock()
	j.Cache.UpdateNode(logger, old, node)
}
