package fastpath

import (
	"iter"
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
	// maxSelectors bounds the selectors whose pods are counted, and maxTopologyKeys the labels whose values are numbered.
	maxSelectors    = 1 << 10
	maxTopologyKeys = 64
	// maxCounts bounds selectors times the nodes on which they match. A count takes 8 bytes.
	maxCounts = 1 << 20
)

// A position counts the changes to a table. The zero position has seen none of its nodes.
type position int

// A nodeTable gives each node of the snapshot a slot, logs which have changed,
// and holds all that is kept about them. When a node goes, the last one takes its slot.
type nodeTable struct {
	// source is the snapshot's list, and sizedFor its length when the caches were given their bounds.
	source   []fwk.NodeInfo
	sizedFor int
	// list has the snapshot's own NodeInfos, which upstream updates in place.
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
	attachable   column[int]
	csiNodes     []csiSummary

	byConstraints *lru.Cache // constraintsKey → *nodeResults
	byClass       *lru.Cache // equivalenceClass → *nodeResults
	refusals      *lru.Cache // equivalenceClass → *lastRefusal
	matches       *lru.Cache // selectorKey → *matchCounts
	domains       *lru.Cache // topology key → *domains
	terms         termIndex
	// counts is how many the matches hold.
	counts int
}

func newNodeTable(list []fwk.NodeInfo) *nodeTable {
	classes := min(maxClasses, 1+maxResults/(len(list)+1))
	t := &nodeTable{
		source:        list,
		sizedFor:      len(list),
		list:          slices.Clone(list),
		names:         make([]string, len(list)),
		slots:         make(map[string]int, len(list)),
		now:           1,
		changedAt:     slices.Repeat([]position{1}, len(list)),
		byConstraints: lru.New(classes),
		byClass:       lru.New(classes),
		refusals:      lru.New(maxRefusals),
		domains:       lru.New(maxTopologyKeys),
	}
	t.matches = lru.NewWithEvictionFunc(maxSelectors, func(_ lru.Key, m any) { t.counts -= len(m.(*matchCounts).counts) })
	for slot, node := range list {
		t.names[slot] = node.Node().Name
		t.slots[t.names[slot]] = slot
	}
	return t
}

// holds reports whether the snapshot has the same nodes. It makes a new list when they differ.
func (t *nodeTable) holds(list []fwk.NodeInfo) bool {
	return len(list) == len(t.source) && (len(list) == 0 || &list[0] == &t.source[0])
}

// outgrownBy is true once the bound on classes is off by a quarter.
func (t *nodeTable) outgrownBy(list []fwk.NodeInfo) bool {
	return len(list) > t.sizedFor+t.sizedFor/4+16
}

// follow takes in the nodes that have come and gone. It returns those whose nominees must be read again.
func (t *nodeTable) follow(list []fwk.NodeInfo) (unread []string) {
	t.refusals.Clear()
	unread = t.forgetNominees()
	stays := make([]bool, len(t.list))
	var added []fwk.NodeInfo
	for _, node := range list {
		if slot, known := t.slots[node.Node().Name]; known && t.list[slot] == node {
			stays[slot] = true
		} else {
			added = append(added, node)
		}
	}
	for slot, stay := range slices.Backward(stays) {
		if stay {
			continue
		}
		delete(t.slots, t.names[slot])
		last := len(t.list) - 1
		if slot < last {
			t.put(slot, t.list[last])
		}
		t.list, t.names, t.changedAt = slices.Delete(t.list, last, last+1), t.names[:last], t.changedAt[:last]
	}
	for _, node := range added {
		t.list, t.names, t.changedAt = append(t.list, nil), append(t.names, ""), append(t.changedAt, 0)
		t.put(len(t.list)-1, node)
		unread = append(unread, node.Node().Name)
	}
	t.source = list
	return unread
}

func (t *nodeTable) put(slot int, node fwk.NodeInfo) {
	t.list[slot], t.names[slot], t.slots[node.Node().Name] = node, node.Node().Name, slot
	t.invalidateSlot(slot)
}

// fitted returns values with one for each slot. Those of new slots are among the table's changes.
func fitted[T any](t *nodeTable, bySlot []T) []T {
	return slices.Grow(bySlot, max(0, len(t.list)-len(bySlot)))[:len(t.list)]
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

// changes yields the slots that have changed since a position, each once, and moves that up to now.
func (t *nodeTable) changes(since *position) iter.Seq[int] {
	known, missed := *since, int(t.now-*since)
	*since = t.now
	return func(yield func(int) bool) {
		if missed > len(t.log) {
			for slot, changed := range t.changedAt {
				if changed > known && !yield(slot) {
					return
				}
			}
			return
		}
		for i, slot := range t.log[len(t.log)-missed:] {
			if slot < len(t.list) && t.changedAt[slot] == known+position(i+1) && !yield(slot) {
				return
			}
		}
	}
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
