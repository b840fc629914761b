package fastpath

import (
	"iter"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"
)

const (
	// maxVerdicts bounds shapes times nodes. A verdict takes 24 bytes, so this is 96 MiB.
	maxVerdicts = 1 << 22
	maxShapes   = 1 << 10
	// maxSelectors bounds the workloads whose pods are counted for spreading.
	maxSelectors = 1 << 10
)

// A tick numbers the cycles of one table, from 1.
type tick uint64

// A nodeTable gives each node of the snapshot a slot, knows when each last
// changed, and holds all that is kept about them. It lasts until nodes come or go.
type nodeTable struct {
	// list is the snapshot's own, whose NodeInfos upstream updates in place.
	list  []fwk.NodeInfo
	names []string
	slots map[string]int

	now       tick
	changedAt []tick
	nominated sets.Set[string]

	verdicts *lru.Cache // shape → *verdicts
	matches  *lru.Cache // workload → *matches
	domains  map[string]*domains
}

func newNodeTable(list []fwk.NodeInfo) *nodeTable {
	t := &nodeTable{
		list:      list,
		names:     make([]string, len(list)),
		slots:     make(map[string]int, len(list)),
		changedAt: make([]tick, len(list)),
		verdicts:  lru.New(min(maxShapes, 1+maxVerdicts/(len(list)+1))),
		matches:   lru.New(maxSelectors),
		domains:   map[string]*domains{},
	}
	for slot, node := range list {
		t.names[slot] = node.Node().Name
		t.slots[t.names[slot]] = slot
		t.changedAt[slot] = 1
	}
	return t
}

// holds reports whether the snapshot has the same nodes. It makes a new list when they differ.
func (t *nodeTable) holds(list []fwk.NodeInfo) bool {
	return len(list) == len(t.list) && (len(list) == 0 || &list[0] == &t.list[0])
}

// beginCycle outdates the nodes that have nominated pods, or had in the last
// cycle. Their verdicts depend on the pod's priority, and hold for no other.
func (t *nodeTable) beginCycle(nominated sets.Set[string]) {
	t.now++
	for node := range t.nominated {
		t.outdate(node)
	}
	for node := range nominated {
		t.outdate(node)
	}
	t.nominated = nominated
}

// outdate ignores a name that is no node's: pods and reports can outlive theirs.
func (t *nodeTable) outdate(nodes ...string) {
	for _, node := range nodes {
		if slot, ok := t.slots[node]; ok {
			t.changedAt[slot] = t.now
		}
	}
}

func (t *nodeTable) outdateNextCycle(slot int) { t.changedAt[slot] = t.now + 1 }

// changes yields the slots that have changed since a cycle, and moves that up to this one.
func (t *nodeTable) changes(since *tick) iter.Seq[int] {
	return func(yield func(int) bool) {
		known := *since
		for slot, changed := range t.changedAt {
			if changed > known && !yield(slot) {
				return
			}
		}
		*since = t.now
	}
}

// verdictsOn returns nil for a new shape that there is no allowance for. If the
// shape comes again while it is remembered, it is worth judging every node.
func (t *nodeTable) verdictsOn(s shape, allowance allowance) *verdicts {
	if kept, seen := t.verdicts.Get(s); seen {
		return kept.(*verdicts)
	}
	kept := &verdicts{}
	t.verdicts.Add(s, kept)
	if !allowance.permits(len(t.list)) {
		return nil
	}
	return kept
}

func (t *nodeTable) forget(s shape) { t.verdicts.Remove(s) }
