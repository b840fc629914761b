package budget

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
	byNamespace map[string][]selector
}

type selector struct {
	budget Key
	labels.Selector
}

func newSelectors(accounts map[Key]*account) *Selectors {
	s := &Selectors{byNamespace: map[string][]selector{}}
	for key, a := range accounts {
		s.byNamespace[key.Namespace] = append(s.byNamespace[key.Namespace], selector{key, a.selector})
	}
	for _, selectors := range s.byNamespace {
		slices.SortFunc(selectors, func(a, b selector) int { return strings.Compare(a.budget.Name, b.budget.Name) })
	}
	return s
}

// Matching returns the budgets that cover the pod, by name.
func (s *Selectors) Matching(pod *v1.Pod) []Key {
	var keys []Key
	for _, candidate := range s.byNamespace[pod.Namespace] {
		if candidate.Matches(labels.Set(pod.Labels)) {
			keys = append(keys, candidate.budget)
		}
	}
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
