package fastpath

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
)

// A podSelector matches the pods that match all of its terms. Their namespace selectors take all namespaces or none.
type podSelector struct {
	terms []fwk.AffinityTerm
	// onlyLive leaves out terminating pods.
	onlyLive bool
}

func (s podSelector) matches(pod *v1.Pod) bool {
	for i := range s.terms {
		if !s.terms[i].Matches(pod, nil) {
			return false
		}
	}
	return !s.onlyLive || pod.DeletionTimestamp == nil
}

// A selectorKey is equal for selectors that match the same pods.
type selectorKey struct {
	terms    string
	onlyLive bool
}

func (s podSelector) key() selectorKey {
	var terms strings.Builder
	for _, term := range s.terms {
		terms.WriteString(textOf(term))
	}
	return selectorKey{terms.String(), s.onlyLive}
}

// textOf leaves out the topology key. Nothing and Everything print alike, so Empty tells them apart.
func textOf(term fwk.AffinityTerm) string {
	return fmt.Sprintf("%q %q %t %q %t;", sets.List(term.Namespaces), term.NamespaceSelector, term.NamespaceSelector.Empty(), term.Selector, term.Selector.Empty())
}

// mayMatchOn returns a test that is true of every node with a matching pod.
func (s podSelector) mayMatchOn() func(*labelFilter) bool {
	term := s.terms[0]
	if term.NamespaceSelector.Empty() || len(term.Namespaces) > maxFilteredNamespaces {
		return func(*labelFilter) bool { return true }
	}
	var needed [][]uint
	for namespace := range term.Namespaces {
		needed = append(needed, bitsNeededBy(namespace, term.Selector))
	}
	return func(filter *labelFilter) bool { return slices.ContainsFunc(needed, filter.has) }
}

const maxFilteredNamespaces = 8

// siblingsIn selects as PodTopologySpread does.
func siblingsIn(namespace string, selector labels.Selector) podSelector {
	return podSelector{[]fwk.AffinityTerm{{Namespaces: sets.New(namespace), NamespaceSelector: labels.Nothing(), Selector: selector}}, true}
}

type matchCounts struct {
	asOf   position
	counts podCounts
}

// matching counts again only on the nodes that have changed.
func (t *nodeTable) matching(selector podSelector) podCounts {
	m, _ := getOrCreate[matchCounts](t.matches, selector.key())
	before := len(m.counts)
	m.counts.truncate(len(t.list))
	labelFilters, mayMatchOn := t.labelFilters.current(t, labelFilterOf), selector.mayMatchOn()
	for slot := range t.changes(&m.asOf) {
		if m.counts.drop(slot); !mayMatchOn(&labelFilters[slot]) {
			continue
		}
		for _, info := range t.list[slot].GetPods() {
			if selector.matches(info.GetPod()) {
				m.counts.add(slot)
			}
		}
	}
	for t.counts += len(m.counts) - before; t.counts > maxCounts; {
		t.matches.RemoveOldest()
	}
	return m.counts
}

// domains numbers the values of one node label. A node without it has the value "".
type domains struct {
	asOf     position
	ids      map[string]int32
	of       []int32
	labelled []bool
	// sums is the buffer of sum.
	sums []int32
}

func (t *nodeTable) domainsBy(label string) *domains {
	d, isNew := getOrCreate[domains](t.domains, label)
	// Values that no node has any more are dropped by starting afresh.
	if isNew || len(d.ids) > 2*len(t.list) && d.asOf != t.now {
		*d = domains{ids: map[string]int32{}}
	}
	d.of, d.labelled = fitted(t, d.of), fitted(t, d.labelled)
	for slot := range t.changes(&d.asOf) {
		value, labelled := t.list[slot].Node().Labels[label]
		id, known := d.ids[value]
		if !known {
			id = int32(len(d.ids))
			d.ids[value] = id
		}
		d.of[slot], d.labelled[slot] = id, labelled
	}
	return d
}

// sum adds up the pods of each domain. The result lasts until the next call.
func (d *domains) sum(pods podCounts) []int32 {
	byDomain := resized(&d.sums, len(d.ids))
	for _, count := range pods {
		if d.labelled[count.slot] {
			byDomain[d.of[count.slot]] += count.pods
		}
	}
	return byDomain
}
