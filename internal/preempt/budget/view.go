package budget

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
)

// A View is every budget at one moment. It is immutable.
type View struct {
	Selectors *Selectors
	balances  map[Key]balance
}

// balance is a budget and how many more of its pods may go.
type balance struct {
	pdb  *policyv1.PodDisruptionBudget
	room int
}

// Room returns how many more of a budget's pods may go.
func (v *View) Room(key Key) int {
	return v.balances[key].room
}

// Less returns the view with a unit taken for each time that a budget is named.
func (v *View) Less(drawn []Key) *View {
	if len(drawn) == 0 {
		return v
	}
	less := &View{Selectors: v.Selectors, balances: maps.Clone(v.balances)}
	for _, key := range drawn {
		if b, ok := less.balances[key]; ok {
			less.balances[key] = balance{pdb: b.pdb, room: max(0, b.room-1)}
		}
	}
	return less
}

// Drawn returns those of a pod's matching budgets that its eviction takes from.
func (v *View) Drawn(pod *v1.Pod, matching []Key) []Key {
	var drawn []Key
	for _, key := range matching {
		if b, ok := v.balances[key]; ok && !exempt(pod, b.pdb) {
			drawn = append(drawn, key)
		}
	}
	return drawn
}

// EasedSince reports whether a pod that the budget refused in the older view
// may pass in this one.
func (v *View) EasedSince(older *View, key Key) bool {
	return v.balances[key].easedSince(older.balances[key])
}

func (b balance) easedSince(older balance) bool {
	if b.pdb == nil || older.pdb == nil {
		return older.pdb != nil
	}
	return b.room > older.room || b.pdb.Generation != older.pdb.Generation || b.pdb.UID != older.pdb.UID
}

func exempt(pod *v1.Pod, pdb *policyv1.PodDisruptionBudget) bool {
	_, counted := pdb.Status.DisruptedPods[pod.Name]
	return counted || AlwaysAllows(pdb, pod)
}

// AlwaysAllows reports whether a budget lets the pod go for nothing, as it is not ready.
func AlwaysAllows(pdb *policyv1.PodDisruptionBudget, pod *v1.Pod) bool {
	return ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow && !podutil.IsPodReady(pod)
}
