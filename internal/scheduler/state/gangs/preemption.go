package gangs

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

// A Plan is a preemption that makes room for a whole gang.
type Plan struct {
	// Nodes has the node of each member that was planned.
	Nodes map[types.UID]string
	// Victims are the pods that must go first.
	Victims []*v1.Pod
}

// SetPlan records that a gang awaits its victims or, with nil, that it does not.
func (m *Manager) SetPlan(key gang.Key, plan *Plan) {
	m.update(func() {
		if g := m.records[key]; g != nil {
			g.plan = plan
			clear(g.failed)
		}
	})
}

// AwaitingVictims reports whether a victim of the pod's gang is still in the snapshot,
// and if so the node that is planned for the pod, if any. A victim that is neither
// terminating nor leaving has been spared, which voids the plan.
func (m *Manager) AwaitingVictims(pod *v1.Pod, nodes fwk.NodeInfoLister, leaving func(*v1.Pod) bool) (node string, awaiting bool) {
	m.update(func() {
		mem := m.members[pod.UID]
		if mem == nil || mem.gang.plan == nil {
			return
		}
		for plan := mem.gang.plan; len(plan.Victims) > 0; plan.Victims = plan.Victims[1:] {
			if victim := find(plan.Victims[0], nodes); victim == nil {
				continue
			} else if awaiting = victim.DeletionTimestamp != nil || leaving(victim); awaiting {
				node = plan.Nodes[pod.UID]
				return
			}
			break
		}
		mem.gang.plan = nil
	})
	return node, awaiting
}

// find returns the snapshot's version of a pod, or nil.
func find(pod *v1.Pod, nodes fwk.NodeInfoLister) *v1.Pod {
	if node, err := nodes.Get(pod.Spec.NodeName); err == nil {
		for _, other := range node.GetPods() {
			if other.GetPod().UID == pod.UID {
				return other.GetPod()
			}
		}
	}
	return nil
}

// Pending returns the members that could take a node and have none, by name.
func (m *Manager) Pending(key gang.Key) []*v1.Pod {
	var pods []*v1.Pod
	m.mu.RLock()
	if g := m.records[key]; g != nil {
		for _, mem := range g.pending() {
			pods = append(pods, mem.pod)
		}
	}
	m.mu.RUnlock()
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

// Placed returns the node of each member that is bound or assumed, and not being evicted.
func (m *Manager) Placed(key gang.Key) map[types.UID]string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	nodes := map[types.UID]string{}
	if g := m.records[key]; g != nil {
		for uid, mem := range g.members {
			if mem.count().Placed > 0 {
				nodes[uid] = mem.node()
			}
		}
	}
	return nodes
}

// Evict stops counting a pod that preemption has picked. If the pod is a member
// that only waits in Permit, its gang is rejected, which frees the node: the
// result is then true, and the pod must not be deleted.
func (m *Manager) Evict(pod *v1.Pod) (freed bool) {
	m.update(func() {
		mem := m.members[pod.UID]
		if mem == nil {
			return
		}
		g := mem.gang
		if g.waiting.Has(mem) {
			m.reject(g, causePreempted, fmt.Sprintf("waiting member %s was preempted", pod.Name))
		}
		if freed = mem.node() == ""; !freed {
			g.edit(mem, func() { mem.evicted = true })
		}
		m.reconcile(g)
	})
	return freed
}

// CancelEviction undoes Evict for a pod that lives on.
func (m *Manager) CancelEviction(pod *v1.Pod) {
	m.update(func() {
		if mem := m.members[pod.UID]; mem != nil {
			mem.gang.edit(mem, func() { mem.evicted = false })
			m.reconcile(mem.gang)
		}
	})
}

// OnSurplus has listener called, with no lock held, whenever a gang may have more members to spare.
func (m *Manager) OnSurplus(listener func(gang.Key)) {
	m.update(func() { m.listeners = append(m.listeners, listener) })
}
