package fastpath

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

type termKind int

const (
	requiredAffinity termKind = iota
	requiredAntiAffinity
	preferred
)

// A termKey is equal for terms that act alike. The weight of a preferred anti-affinity is negative.
type termKey struct {
	kind              termKind
	weight            int32
	topologyKey, text string
}

// A heldTerm is an affinity term of pods that are on nodes.
type heldTerm struct {
	termKey
	term    fwk.AffinityTerm
	holders podCounts
}

// A label is one that a term asks for. The zero value stands for terms that ask for none exactly.
type label struct{ key, value string }

// A termIndex finds the terms that match a new pod, without a look at the others. It holds each term for as long as a pod does.
type termIndex struct {
	asOf    position
	terms   map[termKey]*heldTerm
	byLabel map[label]sets.Set[*heldTerm]
	bySlot  [][]*heldTerm
}

// termsMatching yields the terms of other pods that select this one.
func (t *nodeTable) termsMatching(pod *v1.Pod, namespaceLabels func() labels.Set) iter.Seq[*heldTerm] {
	t.terms.update(t)
	return func(yield func(*heldTerm) bool) {
		visit := func(l label) bool {
			for held := range t.terms.byLabel[l] {
				if held.term.Matches(pod, namespaceLabels()) && !yield(held) {
					return false
				}
			}
			return true
		}
		for key, value := range pod.Labels {
			if !visit(label{key, value}) {
				return
			}
		}
		visit(label{})
	}
}

func (x *termIndex) update(t *nodeTable) {
	if x.terms == nil {
		x.terms, x.byLabel = map[termKey]*heldTerm{}, map[label]sets.Set[*heldTerm]{}
	}
	for slot := len(t.list); slot < len(x.bySlot); slot++ {
		x.drop(slot)
	}
	x.bySlot = fitted(t, x.bySlot)
	for slot := range t.changes(&x.asOf) {
		x.drop(slot)
		for _, info := range t.list[slot].GetPodsWithAffinity() {
			for _, term := range info.GetRequiredAffinityTerms() {
				x.add(slot, requiredAffinity, 0, term)
			}
			for _, term := range info.GetRequiredAntiAffinityTerms() {
				x.add(slot, requiredAntiAffinity, 0, term)
			}
			for _, term := range preferencesOf(info) {
				x.add(slot, preferred, term.Weight, term.AffinityTerm)
			}
		}
	}
}

func (x *termIndex) add(slot int, kind termKind, weight int32, term fwk.AffinityTerm) {
	key := termKey{kind, weight, term.TopologyKey, textOf(term)}
	held := x.terms[key]
	if held == nil {
		held = &heldTerm{key, term, nil}
		x.terms[key] = held
		l := held.label()
		if x.byLabel[l] == nil {
			x.byLabel[l] = sets.New[*heldTerm]()
		}
		x.byLabel[l].Insert(held)
	}
	if held.holders.add(slot) {
		x.bySlot[slot] = append(x.bySlot[slot], held)
	}
}

func (x *termIndex) drop(slot int) {
	for _, held := range x.bySlot[slot] {
		if held.holders.drop(slot); len(held.holders) > 0 {
			continue
		}
		delete(x.terms, held.termKey)
		if l := held.label(); x.byLabel[l].Delete(held).Len() == 0 {
			delete(x.byLabel, l)
		}
	}
	x.bySlot[slot] = nil
}

func (h *heldTerm) label() label {
	requirements, _ := h.term.Selector.Requirements() // It has none if it matches nothing.
	for _, requirement := range requirements {
		if value, exact := h.term.Selector.RequiresExactMatch(requirement.Key()); exact {
			return label{requirement.Key(), value}
		}
	}
	return label{}
}

// preferencesOf returns a pod's preferred terms, those of anti-affinity with a negative weight.
func preferencesOf(info fwk.PodInfo) (terms []fwk.WeightedAffinityTerm) {
	terms = append(terms, info.GetPreferredAffinityTerms()...)
	for _, term := range info.GetPreferredAntiAffinityTerms() {
		terms = append(terms, fwk.WeightedAffinityTerm{AffinityTerm: term.AffinityTerm, Weight: -term.Weight})
	}
	return terms
}
