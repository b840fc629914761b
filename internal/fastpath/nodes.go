package fastpath

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/lru"

	"github.com/ebb-scheduler/ebb/internal/usage"
)

const (
	// maxVerdicts bounds shapes times nodes, in each of the two tiers. A verdict takes 16 to 24 bytes.
	maxVerdicts = 1 << 21
	maxShapes   = 1 << 10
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

	rooms  column[room]
	gauges column[usage.Gauge]
	sieves column[sieve]

	bySite  *lru.Cache // site → *verdicts
	byShape *lru.Cache // shape → *verdicts
	matches *lru.Cache // family → *matches
	domains map[string]*domains
}

func newNodeTable(list []fwk.NodeInfo) *nodeTable {
	shapes := min(maxShapes, 1+maxVerdicts/(len(list)+1))
	t := &nodeTable{
		list:      list,
		names:     make([]string, len(list)),
		slots:     make(map[string]int, len(list)),
		now:       1,
		changedAt: slices.Repeat([]position{1}, len(list)),
		bySite:    lru.New(shapes),
		byShape:   lru.New(shapes),
		matches:   lru.New(maxSelectors),
		domains:   map[string]*domains{},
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

// succeededBy returns the table of other nodes. No verdict is carried over, as
// ImageLocality scores by the number of nodes. The columns are: reading every pod
// again for each new node would make a growing cluster slower than upstream.
func (t *nodeTable) succeededBy(list []fwk.NodeInfo) *nodeTable {
	next := newNodeTable(list)
	next.rooms.carryOver(&t.rooms, t, next)
	next.gauges.carryOver(&t.gauges, t, next)
	next.sieves.carryOver(&t.sieves, t, next)
	return next
}

// outdate ignores a name that is no node's: pods and reports can outlive theirs.
func (t *nodeTable) outdate(nodes []string) {
	for _, node := range nodes {
		if slot, ok := t.slots[node]; ok {
			t.outdateSlot(slot)
		}
	}
}

func (t *nodeTable) outdateSlot(slot int) {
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

// kept returns the cache's value under a key, which it adds if it is new.
func kept[T any](cache *lru.Cache, key lru.Key) (value *T, isNew bool) {
	if found, ok := cache.Get(key); ok {
		return found.(*T), false
	}
	value = new(T)
	cache.Add(key, value)
	return value, true
}
