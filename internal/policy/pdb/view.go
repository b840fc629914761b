package pdb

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
	pdb     *policyv1.PodDisruptionBudget
	allowed int
}

// DisruptionsAllowed returns how many more of a budget's pods may go.
func (v *View) DisruptionsAllowed(key Key) int {
	return v.balances[key].allowed
}

// WithDisruptions returns the view with a unit taken for each time that a budget is named.
func (v *View) WithDisruptions(affected []Key) *View {
	if len(affected) == 0 {
		return v
	}
	less := &View{Selectors: v.Selectors, balances: maps.Clone(v.balances)}
	for _, key := range affected {
		if b, ok := less.balances[key]; ok {
			less.balances[key] = balance{pdb: b.pdb, allowed: max(0, b.allowed-1)}
		}
	}
	return less
}

// Affected returns those of a pod's matching budgets that its eviction takes from.
func (v *View) Affected(pod *v1.Pod, matching []Key) []Key {
	var affected []Key
	for _, key := range matching {
		if b, ok := v.balances[key]; ok && !exempt(pod, b.pdb) {
			affected = append(affected, key)
		}
	}
	return affected
}

// RelaxedSince reports whether a pod that the budget refused in the older view
// may pass in this one.
func (v *View) RelaxedSince(older *View, key Key) bool {
	return v.balances[key].relaxedSince(older.balances[key])
}

func (b balance) relaxedSince(older balance) bool {
	if b.pdb == nil || older.pdb == nil {
		return older.pdb != nil
	}
	return b.allowed > older.allowed || b.pdb.Generation != older.pdb.Generation || b.pdb.UID != older.pdb.UID
}

func exempt(pod *v1.Pod, pdb *policyv1.PodDisruptionBudget) bool {
	_, counted := pdb.Status.DisruptedPods[pod.Name]
	return counted || AlwaysAllows(pdb, pod)
}

// AlwaysAllows reports whether a budget lets the pod go for nothing, as it is not ready.
func AlwaysAllows(pdb *policyv1.PodDisruptionBudget, pod *v1.Pod) bool {
	return ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow && !podutil.IsPodReady(pod)
}
