package roster

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/gang"
)

// A Plan is a preemption that makes room for a whole gang.
type Plan struct {
	// Nodes has the node of each member that was planned.
	Nodes map[types.UID]string
	// Victims are the pods that must go first.
	Victims []*v1.Pod
}

// SetPlan records that a gang awaits its victims or, with nil, that it does not.
func (r *Roster) SetPlan(key gang.Key, plan *Plan) {
	r.update(func() {
		if g := r.records[key]; g != nil {
			g.plan = plan
			clear(g.failed)
		}
	})
}

// Awaiting reports whether a victim of the pod's gang is still in the snapshot,
// and if so the node that is planned for the pod, if any. A victim that is neither
// terminating nor leaving has been spared, which voids the plan.
func (r *Roster) Awaiting(pod *v1.Pod, nodes fwk.NodeInfoLister, leaving func(*v1.Pod) bool) (node string, awaiting bool) {
	r.update(func() {
		m := r.members[pod.UID]
		if m == nil || m.gang.plan == nil {
			return
		}
		for plan := m.gang.plan; len(plan.Victims) > 0; plan.Victims = plan.Victims[1:] {
			if victim := find(plan.Victims[0], nodes); victim == nil {
				continue
			} else if awaiting = victim.DeletionTimestamp != nil || leaving(victim); awaiting {
				node = plan.Nodes[pod.UID]
				return
			}
			break
		}
		m.gang.plan = nil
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
func (r *Roster) Pending(key gang.Key) []*v1.Pod {
	var pods []*v1.Pod
	r.mu.RLock()
	if g := r.records[key]; g != nil {
		for _, m := range g.pending() {
			pods = append(pods, m.pod)
		}
	}
	r.mu.RUnlock()
	slices.SortFunc(pods, func(a, b *v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

// Placed returns the node of each member that is bound or assumed, and not being evicted.
func (r *Roster) Placed(key gang.Key) map[types.UID]string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	nodes := map[types.UID]string{}
	if g := r.records[key]; g != nil {
		for uid, m := range g.members {
			if m.count().Placed > 0 {
				nodes[uid] = m.node()
			}
		}
	}
	return nodes
}

// Evict stops counting a pod that preemption has picked. If the pod is a member
// that only waits in Permit, its gang is rejected, which frees the node: the
// result is then true, and the pod must not be deleted.
func (r *Roster) Evict(pod *v1.Pod) (freed bool) {
	r.update(func() {
		m := r.members[pod.UID]
		if m == nil {
			return
		}
		g := m.gang
		if g.waiting.Has(m) {
			r.reject(g, causePreempted, fmt.Sprintf("waiting member %s was preempted", pod.Name))
		}
		if freed = m.node() == ""; !freed {
			g.edit(m, func() { m.evicted = true })
		}
		r.settle(g)
	})
	return freed
}

// Spare undoes Evict for a pod that lives on.
func (r *Roster) Spare(pod *v1.Pod) {
	r.update(func() {
		if m := r.members[pod.UID]; m != nil {
			m.gang.edit(m, func() { m.evicted = false })
			r.settle(m.gang)
		}
	})
}

// OnSurplus has listener called, with no lock held, whenever a gang may have more members to spare.
func (r *Roster) OnSurplus(listener func(gang.Key)) {
	r.update(func() { r.listeners = append(r.listeners, listener) })
}
