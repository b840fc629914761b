package numa

import (
	"cmp"
	"slices"

	"github.com/ebb-scheduler/ebb/internal/model/report"
)

// shareCPUs splits a claim over several zones as the static CPU manager does:
// whole idle sockets, then whole idle zones, then the zones with least left.
// The split decides where the next pod fits.
func (t *trial) shareCPUs(share row, c claim, hint zoneSet) {
	var poolBuffer [report.MaxZones]int64
	var orderBuffer [report.MaxZones]int
	pool, capacity := row(poolBuffer[:len(share)]), t.capacity.row(c.resource)
	for z := range hint.zones() {
		pool[z] = t.free.row(c.resource)[z]
	}
	missing := c.amount
	take := func(z int) {
		part := min(pool[z], missing)
		share[z] += part
		pool[z] -= part
		missing -= part
	}
	takeIfWhole := func(zones zoneSet) {
		if whole := capacity.sum(zones); pool.sum(zones) == whole && whole <= missing {
			for z := range zones.zones() {
				take(z)
			}
		}
	}

	if len(t.sockets) < len(t.ids) {
		for _, socket := range t.sockets {
			takeIfWhole(socket)
		}
	}
	for _, z := range t.fullestFirst(orderBuffer[:0], pool) {
		takeIfWhole(only(z))
	}
	for _, z := range t.fullestFirst(orderBuffer[:0], pool) {
		take(z)
	}
}

// fullestFirst appends the zones of a pool in the CPU manager's order: by what
// their socket has left, if sockets have several zones, then by what they have.
func (m *machine) fullestFirst(to []int, pool row) []int {
	var socketOf [report.MaxZones]int
	var leftInSocket [report.MaxZones]int64
	if len(m.sockets) < len(m.ids) {
		for i, socket := range m.sockets {
			for z := range socket.zones() {
				socketOf[z], leftInSocket[z] = i, pool.sum(socket)
			}
		}
	}
	for z := range pool.nonZero().zones() {
		to = append(to, z)
	}
	slices.SortFunc(to, func(a, b int) int {
		return cmp.Or(
			cmp.Compare(leftInSocket[a], leftInSocket[b]), cmp.Compare(socketOf[a], socketOf[b]),
			cmp.Compare(pool[a], pool[b]), cmp.Compare(a, b),
		)
	})
	return to
}
