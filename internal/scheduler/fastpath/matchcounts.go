package fastpath

import "k8s.io/apimachinery/pkg/labels"

// A selectorKey names the pods that are spread together.
type selectorKey struct{ namespace, selector string }

// matchCounts counts a selector's pods on the slots that have any.
type matchCounts struct {
	asOf   position
	counts map[int]int
}

// matching returns how many pods the selector matches, by slot. Terminating pods do not count.
func (t *nodeTable) matching(namespace string, selector labels.Selector) map[int]int {
	m, isNew := getOrCreate[matchCounts](t.matches, selectorKey{namespace, selector.String()})
	if isNew {
		m.counts = map[int]int{}
	}
	since := m.asOf
	changed := t.changes(&m.asOf)
	for slot := range m.counts {
		if t.changedAt[slot] > since {
			delete(m.counts, slot)
		}
	}
	labelFilters, needed := t.labelFilters.current(t, labelFilterOf), bitsNeededBy(namespace, selector)
	for _, slot := range changed {
		if !labelFilters[slot].has(needed) {
			continue
		}
		for _, info := range t.list[slot].GetPods() {
			if pod := info.GetPod(); pod.Namespace == namespace && pod.DeletionTimestamp == nil && selector.Matches(labels.Set(pod.Labels)) {
				m.counts[slot]++
			}
		}
	}
	return m.counts
}

// domains numbers the values of one node label. A node without it has the value "".
type domains struct {
	asOf     position
	ids      map[string]int32
	of       []int32
	labelled []bool
}

func (t *nodeTable) domainsBy(label string) *domains {
	d := t.domains[label]
	// Values that no node has any more are dropped by starting afresh.
	if d == nil || len(d.ids) > 2*len(t.list) {
		d = &domains{ids: map[string]int32{}, of: make([]int32, len(t.list)), labelled: make([]bool, len(t.list))}
		t.domains[label] = d
	}
	for _, slot := range t.changes(&d.asOf) {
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
