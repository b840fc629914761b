package fastpath

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

const (
	// maxResults bounds classes times nodes, in each of the two tiers. A result takes 16 to 24 bytes.
	maxResults = 1 << 21
	maxClasses = 1 << 10
	// maxSelectors bounds the workloads whose pods are counted for spreading.
	maxSelectors = 1 << 10
)

// A position counts the changes to a table. The zero position has seen none of its nodes.
type position int

// A nodeTable gives each node of the snapshot a slot, logs which have changed,
// and holds all that is kept about them. It lasts until nodes come or go.
type nodeTable struct {
	// list is the snapshot's own, whose NodeInfos upstream updates in place.
	list  []fwk.NodeInfo
	names []string
	slots map[string]int

	// log has the slots of the latest changes, up to now, and changedAt each slot's last.
	log       []int
	now       position
	changedAt []position

	nominees nominees

	free         column[resources.List]
	summaries    column[usage.NodeSummary]
	labelFilters column[labelFilter]

	byConstraints *lru.Cache // constraintsKey → *nodeResults
	byClass       *lru.Cache // equivalenceClass → *nodeResults
	matches       *lru.Cache // selectorKey → *matchCounts
	domains       map[string]*domains
}

func newNodeTable(list []fwk.NodeInfo) *nodeTable {
	classes := min(maxClasses, 1+maxResults/(len(list)+1))
	t := &nodeTable{
		list:          list,
		names:         make([]string, len(list)),
		slots:         make(map[string]int, len(list)),
		now:           1,
		changedAt:     slices.Repeat([]position{1}, len(list)),
		byConstraints: lru.New(classes),
		byClass:       lru.New(classes),
		matches:       lru.New(maxSelectors),
		domains:       map[string]*domains{},
	}
	for slot, node := range list {
		t.names[slot] = node.Node().Name
		t.slots[t.names[slot]] = slot
	}
	return t
}

// holds reports whether the snapshot has the same nodes. It makes a new list when they differ.
func (t *nodeTable) holds(list []fwk.NodeInfo) bool {
	return len(list) == len(t.list) && (len(list) == 0 || &list[0] == &t.list[0])
}

// rebuiltFor returns the table of other nodes. No result is carried over, as
// ImageLocality scores by the number of nodes. The columns are: reading every pod
// again for each new node would make a growing cluster slower than upstream.
func (t *nodeTable) rebuiltFor(list []fwk.NodeInfo) *nodeTable {
	next := newNodeTable(list)
	next.free.carryOver(&t.free, t, next)
	next.summaries.carryOver(&t.summaries, t, next)
	next.labelFilters.carryOver(&t.labelFilters, t, next)
	return next
}

// invalidate ignores a name that is no node's: pods and reports can outlive theirs.
func (t *nodeTable) invalidate(nodes []string) {
	for _, node := range nodes {
		if slot, ok := t.slots[node]; ok {
			t.invalidateSlot(slot)
		}
	}
}

func (t *nodeTable) invalidateSlot(slot int) {
	if len(t.log) > len(t.list) {
		t.log = slices.Delete(t.log, 0, len(t.log)/2)
	}
	t.now++
	t.log, t.changedAt[slot] = append(t.log, slot), t.now
}

// changes returns the slots that have changed since a position, each once, and moves that up to now.
func (t *nodeTable) changes(since *position) []int {
	known, missed := *since, int(t.now-*since)
	*since = t.now
	if missed > len(t.log) {
		slots := make([]int, 0, len(t.list))
		for slot, changed := range t.changedAt {
			if changed > known {
				slots = append(slots, slot)
			}
		}
		return slots
	}
	slots := make([]int, 0, missed)
	for i, slot := range t.log[len(t.log)-missed:] {
		if t.changedAt[slot] == known+position(i+1) {
			slots = append(slots, slot)
		}
	}
	return slots
}

// getOrCreate returns the cache's value under a key, which it adds if it is new.
func getOrCreate[T any](cache *lru.Cache, key lru.Key) (value *T, isNew bool) {
	if found, ok := cache.Get(key); ok {
		return found.(*T), false
	}
	value = new(T)
	cache.Add(key, value)
	return value, true
}
