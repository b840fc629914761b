package hooks

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
)

// A TrackingCache is the scheduler's cache, and records the nodes that each call
// touches. Comparing every node's generation instead would cost more than all else.
type TrackingCache struct {
	schedulercache.Cache

	// mu makes a change and its record one step, so a snapshot has both or neither.
	mu sync.Mutex
	// inCache has not reached the snapshot yet, and inSnapshot has not been taken.
	inCache, inSnapshot DirtySet[string]
}

// Take returns the nodes that have changed in the snapshot since the last call.
func (c *TrackingCache) Take() DirtySet[string] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inSnapshot.take()
}

func (c *TrackingCache) UpdateSnapshot(logger klog.Logger, snapshot *schedulercache.Snapshot) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	nodes := c.inCache.take()
	c.inSnapshot.Overflowed = c.inSnapshot.Overflowed || nodes.Overflowed
	c.inSnapshot.add(nodes.Items...)
	return c.Cache.UpdateSnapshot(logger, snapshot)
}

// markDirty returns the cache's lock, held.
func (c *TrackingCache) markDirty(node string) *sync.Mutex {
	c.mu.Lock()
	c.inCache.add(node)
	return &c.mu
}

// markPodDirty also marks where the cache has the pod: another scheduler may have bound it elsewhere.
func (c *TrackingCache) markPodDirty(pod *v1.Pod) *sync.Mutex {
	locked := c.markDirty(pod.Spec.NodeName)
	if cached, err := c.GetPod(pod); err == nil {
		c.inCache.add(cached.Spec.NodeName)
	}
	return locked
}

func (c *TrackingCache) AssumePod(logger klog.Logger, pod *v1.Pod) error {
	defer c.markDirty(pod.Spec.NodeName).Unlock()
	return c.Cache.AssumePod(logger, pod)
}

func (c *TrackingCache) ForgetPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.markDirty(pod.Spec.NodeName).Unlock()
	return c.Cache.ForgetPod(logger, pod)
}

func (c *TrackingCache) RemoveAssumedPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.markDirty(pod.Spec.NodeName).Unlock()
	return c.Cache.RemoveAssumedPod(logger, pod)
}

func (c *TrackingCache) AddPod(logger klog.Logger, pod *v1.Pod) error {
	defer c.markPodDirty(pod).Unlock()
	return c.Cache.AddPod(logger, pod)
}

func (c *TrackingCache) UpdatePod(logger klog.Logger, old, pod *v1.Pod) error {
	defer c.markDirty(pod.Spec.NodeName).Unlock()
	return c.Cache.UpdatePod(logger, old, pod)
}

func (c *TrackingCache) RemovePod(logger klog.Logger, pod *v1.Pod) error {
	defer c.markPodDirty(pod).Unlock()
	return c.Cache.RemovePod(logger, pod)
}

// AddNode must mark a node that was removed since the last snapshot, and so keeps its place.
func (c *TrackingCache) AddNode(logger klog.Logger, node *v1.Node) {
	defer c.markDirty(node.Name).Unlock()
	c.Cache.AddNode(logger, node)
}

func (c *TrackingCache) UpdateNode(logger klog.Logger, old, node *v1.Node) {
	defer c.markDirty(node.Name).Unlock()
	c.Cache.UpdateNode(logger, old, node)
}
