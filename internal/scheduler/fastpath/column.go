package fastpath

import fwk "k8s.io/kube-scheduler/framework"

// A column holds something that is read from each node, side by side in memory.
// Finding it again for each class would be nearly all of the work.
type column[T any] struct {
	asOf   position
	bySlot []T
	// unread are the slots that a predecessor had no current value for.
	unread []int
}

func (c *column[T]) current(nodes *nodeTable, read func(fwk.NodeInfo) T) []T {
	if c.asOf == 0 {
		c.bySlot = make([]T, len(nodes.list))
	}
	for _, slot := range append(c.unread, nodes.changes(&c.asOf)...) {
		c.bySlot[slot] = read(nodes.list[slot])
	}
	c.unread = nil
	return c.bySlot
}

// carryOver fills the column of a new table from that of the old.
func (c *column[T]) carryOver(old *column[T], from, to *nodeTable) {
	if old.asOf == 0 {
		return
	}
	invalid := make([]bool, len(from.list))
	for _, slot := range append(old.unread, from.changes(&old.asOf)...) {
		invalid[slot] = true
	}
	c.asOf, c.bySlot = to.now, make([]T, len(to.list))
	for slot, name := range to.names {
		if before, known := from.slots[name]; known && !invalid[before] {
			c.bySlot[slot] = old.bySlot[before]
		} else {
			c.unread = append(c.unread, slot)
		}
	}
}
