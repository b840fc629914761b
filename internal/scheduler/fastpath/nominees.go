package fastpath

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/scheduler/hooks"
)

// nominees are the pods that were nominated to a table's nodes as the cycle began.
// Upstream cannot list them, and copies each whole pod when it is asked about a node.
type nominees struct {
	bySlot map[int][]fwk.PodInfo // nil until they are first read
	slotOf map[types.UID]int
	// priority is that of the last cycle's pod, which the kept results are for.
	priority int32
}

func (t *nodeTable) hasNominees(slot int) bool { return len(t.nominees.bySlot[slot]) > 0 }

// nominate invalidates the nodes where a pod of this priority may have to leave
// room for other nominees than the last cycle's pod had to.
func (t *nodeTable) nominate(queue fwk.PodNominator, changes hooks.DirtySet[hooks.NominationChange], priority int32) {
	n := &t.nominees
	if priority != n.priority {
		n.priority = priority
		for slot := range n.bySlot {
			t.invalidateSlot(slot)
		}
	}
	if n.bySlot == nil {
		n.bySlot, n.slotOf, changes.Overflowed = map[int][]fwk.PodInfo{}, map[types.UID]int{}, true
	}
	if changes.Overflowed {
		for slot := range t.list {
			t.readNominees(queue, slot)
		}
		return
	}
	changed := sets.New[int]()
	for _, m := range changes.Items {
		if slot, ok := n.slotOf[m.Pod]; ok {
			changed.Insert(slot)
		}
		if slot, ok := t.slots[m.Node]; ok {
			changed.Insert(slot)
		}
	}
	for slot := range changed {
		t.readNominees(queue, slot)
	}
}

// forgetNominees returns the nodes that had any.
func (t *nodeTable) forgetNominees() (nodes []string) {
	for slot := range t.nominees.bySlot {
		t.invalidateSlot(slot)
		nodes = append(nodes, t.names[slot])
	}
	clear(t.nominees.bySlot)
	clear(t.nominees.slotOf)
	return nodes
}

// anyNominee looks at those that a pod must leave room for on the chosen nodes.
func (t *nodeTable) anyNominee(pod *v1.Pod, isChosen func(slot int) bool, matches func(fwk.PodInfo) bool) bool {
	for slot, nominees := range t.nominees.bySlot {
		if isChosen(slot) && slices.ContainsFunc(nominees, func(nominee fwk.PodInfo) bool {
			return nominee.GetPod().UID != pod.UID && corev1helpers.PodPriority(nominee.GetPod()) >= corev1helpers.PodPriority(pod) && matches(nominee)
		}) {
			return true
		}
	}
	return false
}

func (t *nodeTable) readNominees(queue fwk.PodNominator, slot int) {
	n, pods := &t.nominees, queue.NominatedPodsForNode(t.names[slot])
	if len(pods) == 0 && !t.hasNominees(slot) {
		return
	}
	t.invalidateSlot(slot)
	for _, info := range n.bySlot[slot] {
		if pod := info.GetPod().UID; n.slotOf[pod] == slot { // Else its next node was read first.
			delete(n.slotOf, pod)
		}
	}
	delete(n.bySlot, slot)
	for _, info := range pods {
		pod := info.GetPod().UID
		if left, ok := n.slotOf[pod]; ok { // The record of its move may be yet to come.
			defer t.readNominees(queue, left)
		}
		n.bySlot[slot], n.slotOf[pod] = append(n.bySlot[slot], info), slot
	}
}
