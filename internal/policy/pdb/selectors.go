package pdb

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Selectors finds the budgets of a pod. It is immutable, and a Ledger makes a
// new one only when a selector changes, so its address can key a memo.
type Selectors struct {
	// byLabel files each selector under one label that it requires, so that a
	// pod is not tried against every budget of its namespace. Selectors that
	// require none are under the empty label.
	byLabel map[label][]selector
}

type label struct{ namespace, key, value string }

type selector struct {
	budget Key
	labels.Selector
}

func newSelectors(accounts map[Key]*account) *Selectors {
	s := &Selectors{byLabel: map[label][]selector{}}
	for key, a := range accounts {
		// The budgets of one application often share some labels: take the least used.
		under := label{namespace: key.Namespace}
		if written := a.pdb.Spec.Selector; written != nil {
			for name, value := range written.MatchLabels {
				if l := (label{key.Namespace, name, value}); under.key == "" || len(s.byLabel[l]) < len(s.byLabel[under]) {
					under = l
				}
			}
		}
		s.byLabel[under] = append(s.byLabel[under], selector{key, a.selector})
	}
	return s
}

// Matching returns the budgets that cover the pod, by name.
func (s *Selectors) Matching(pod *v1.Pod) []Key {
	var keys []Key
	try := func(name, value string) {
		for _, candidate := range s.byLabel[label{pod.Namespace, name, value}] {
			if candidate.Matches(labels.Set(pod.Labels)) {
				keys = append(keys, candidate.budget)
			}
		}
	}
	try("", "")
	for name, value := range pod.Labels {
		try(name, value)
	}
	slices.SortFunc(keys, func(a, b Key) int { return strings.Compare(a.Name, b.Name) })
	return keys
}

// selectorOf reads a selector as the Eviction API does: an empty one matches
// every pod, and a null or invalid one none.
func selectorOf(pdb *policyv1.PodDisruptionBudget) labels.Selector {
	s, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil {
		return labels.Nothing()
	}
	return s
}
