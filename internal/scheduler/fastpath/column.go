package fastpath

import fwk "k8s.io/kube-scheduler/framework"

// A column holds something that is read from each node, side by side in memory.
// Finding it again for each class would be nearly all of the work.
type column[T any] struct {
	asOf   position
	bySlot []T
}

func (c *column[T]) current(nodes *nodeTable, read func(fwk.NodeInfo) T) []T {
	c.bySlot = fitted(nodes, c.bySlot)
	for slot := range nodes.changes(&c.asOf) {
		c.bySlot[slot] = read(nodes.list[slot])
	}
	return c.bySlot
}
