package numa

import "slices"

// The memory manager pins a container to a set of zones, and from then on
// those zones are a group: they take more memory only as that same set.

// spareMemory is what a pod's init containers took from a set and no later
// container has.
type spareMemory struct {
	zones    zoneSet
	resource int
	amount   int64
}

// spareIn returns a pointer that holds until the next call.
func (t *trial) spareIn(zones zoneSet, resource int) *int64 {
	for i := range t.spare {
		if s := &t.spare[i]; s.zones == zones && s.resource == resource {
			return &s.amount
		}
	}
	t.spare = append(t.spare, spareMemory{zones: zones, resource: resource})
	return &t.spare[len(t.spare)-1].amount
}

func (m *machine) refusesSplitByte(p *Pod) bool {
	return p.splitByte && slices.ContainsFunc(m.resources, func(r resource) bool { return r.manager == memoryManager })
}

// memoryWidth returns the fewest zones that could ever hold all the claims together.
func (m *machine) memoryWidth(memory []claim) int {
	width := m.widest(memory)
	if len(memory) > 1 {
		var buffer [fewResources]need
		needs := m.allocatable.needs(buffer[:0], memory)
		for width <= len(m.ids) && lowest(needs, width, m.all, 0) == 0 {
			width++
		}
	}
	return width
}

// ungrouped returns the zones that hold no pinned memory.
func (r *room) ungrouped() (zones zoneSet) {
	for z, group := range r.groups {
		if group == 0 {
			zones |= only(z)
		}
	}
	return zones
}

// breaksGroup reports whether some zone of a set belongs to a different one.
func (r *room) breaksGroup(zones zoneSet) bool {
	for z := range zones.zones() {
		if r.groups[z] != 0 && r.groups[z] != zones {
			return true
		}
	}
	return false
}

func (r *room) group(zones zoneSet) {
	for z := range zones.zones() {
		r.groups[z] = zones
	}
}

// groupHolds reports whether an existing group can take the claims.
func (t *trial) groupHolds(group zoneSet, memory []claim) bool {
	for _, c := range memory {
		amount := c.amount
		for _, s := range t.spare {
			if s.zones == group && s.resource == c.resource {
				amount -= s.amount
			}
		}
		if t.free.row(c.resource).sum(group) < amount {
			return false
		}
	}
	return !t.breaksGroup(group)
}

// hasMemoryAnywhere reports whether a set of any size can take the claims.
func (t *trial) hasMemoryAnywhere(memory []claim) bool {
	var buffer [fewResources]need
	if open := t.ungrouped(); open != 0 && covers(open, t.free.needs(buffer[:0], memory)) {
		return true
	}
	return slices.ContainsFunc(t.groups, func(group zoneSet) bool { return group != 0 && t.groupHolds(group, memory) })
}

// lowestWithMemory answers a query with a set that can also take the memory:
// a new group or an existing one.
func (t *trial) lowestWithMemory(q setQuery, memory []claim) zoneSet {
	var buffer [fewResources]need
	needs := t.free.needs(append(buffer[:0], q.needs...), memory)
	best := lowest(needs, q.size, q.among&t.ungrouped(), q.forced)
	for _, group := range t.groups {
		if group.size() == q.size && lower(best, group) != best && q.among.includes(group) && group.includes(q.forced) &&
			covers(group, q.needs) && t.groupHolds(group, memory) {
			best = group
		}
	}
	return best
}

// takeMemory pins a container's memory, and returns the set that holds it.
func (t *trial) takeMemory(memory []claim, hint zoneSet, temporary bool) (zoneSet, bool) {
	if len(memory) == 0 {
		return 0, true
	}
	// Where the hint's free memory falls short, the manager looks again for
	// this container alone, and only then counts what is spare.
	zones := hint
	var buffer [fewResources]need
	if hint == 0 || !covers(hint, t.free.needs(buffer[:0], memory)) {
		zones = t.lowestWithMemory(setQuery{size: t.memoryWidth(memory), among: t.all, forced: hint}, memory)
	}
	if zones == 0 || zones.size() > 1 && t.breaksGroup(zones) {
		return 0, false
	}

	t.group(zones)
	for _, c := range memory {
		spare := t.spareIn(zones, c.resource)
		t.free.row(c.resource).take(zones, max(c.amount-*spare, 0))
		if temporary {
			*spare = max(*spare, c.amount)
		} else {
			*spare = max(*spare-c.amount, 0)
		}
	}
	return zones, true
}
