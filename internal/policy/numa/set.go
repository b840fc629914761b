package numa

import (
	"iter"
	"math/bits"

	"github.com/ebb-scheduler/ebb/internal/model/report"
)

// zoneSet has bit i set for a node's i-th zone. Zones are in ID order, so the
// smaller number is the set that the kubelet prefers.
type zoneSet uint64

func only(zone int) zoneSet { return 1 << zone }

// below returns the zones that precede the given one.
func below(zone int) zoneSet { return 1<<zone - 1 }

func (s zoneSet) size() int               { return bits.OnesCount64(uint64(s)) }
func (s zoneSet) has(zone int) bool       { return s&only(zone) != 0 }
func (s zoneSet) includes(t zoneSet) bool { return s&t == t }
func (s zoneSet) first() int              { return bits.TrailingZeros64(uint64(s)) }

// zones yields the members in ascending order.
func (s zoneSet) zones() iter.Seq[int] {
	return func(yield func(int) bool) {
		for rest := s; rest != 0 && yield(rest.first()); rest &= rest - 1 {
		}
	}
}

// lower returns whichever of two results is preferred, where 0 is no result.
func lower(a, b zoneSet) zoneSet {
	if a == 0 || b == 0 {
		return a | b
	}
	return min(a, b)
}

// row holds an amount of one resource for each zone.
type row []int64

func (r row) sum(s zoneSet) (total int64) {
	for z := range s.zones() {
		total += r[z]
	}
	return total
}

// nonZero returns the zones that have any of the resource.
func (r row) nonZero() (s zoneSet) {
	for z, amount := range r {
		if amount > 0 {
			s |= only(z)
		}
	}
	return s
}

// take removes an amount from the zones in ID order, and returns the zones
// that gave something and what they could not give.
func (r row) take(s zoneSet, amount int64) (givers zoneSet, missing int64) {
	for z := range s.zones() {
		if part := min(r[z], amount); part > 0 {
			r[z] -= part
			amount -= part
			givers |= only(z)
		}
	}
	return givers, amount
}

// table holds a row for each resource that a node's zones list.
type table struct {
	cells []int64
	zones int
}

func newTable(resources, zones int) table {
	return table{make([]int64, resources*zones), zones}
}

func (t table) row(resource int) row {
	return t.cells[resource*t.zones : (resource+1)*t.zones]
}

// copyFrom makes t equal to other, in t's own storage.
func (t *table) copyFrom(other table) {
	t.cells, t.zones = append(t.cells[:0], other.cells...), other.zones
}

// need asks that a set's share of a row reach an amount.
type need struct {
	have   row
	amount int64
}

func covers(s zoneSet, needs []need) bool {
	for _, n := range needs {
		if n.have.sum(s) < n.amount {
			return false
		}
	}
	return true
}

// lowest returns the lowest set of the given size that includes forced, lies
// within among and covers the needs, or 0 if there is none.
func lowest(needs []need, size int, among, forced zoneSet) zoneSet {
	switch {
	case size < 1 || forced.size() > size || !among.includes(forced):
		return 0
	case size == 1:
		if forced != 0 {
			among = forced
		}
		for z := range among.zones() {
			if covers(only(z), needs) {
				return only(z)
			}
		}
		return 0
	case among.size() > report.MaxZonesForSets:
		return 0
	}

	var buffer [4]ranked
	search := setSearch(buffer[:0])
	for _, n := range needs {
		search = append(search, rank(n, among&^forced))
	}
	return search.complete(forced, among&^forced, size-forced.size())
}

// ranked is a need with the zones to choose from, richest first.
type ranked struct {
	need
	order [report.MaxZonesForSets]uint8
}

func rank(n need, among zoneSet) ranked {
	r, count := ranked{need: n}, 0
	for z := range among.zones() {
		i := count
		for ; i > 0 && n.have[r.order[i-1]] < n.have[z]; i-- {
			r.order[i] = r.order[i-1]
		}
		r.order[i] = uint8(z)
		count++
	}
	return r
}

// richest returns the most that count of the open zones can add.
func (r *ranked) richest(open zoneSet, count int) (total int64) {
	for i := 0; count > 0; i++ {
		if z := int(r.order[i]); open.has(z) {
			total += r.have[z]
			count--
		}
	}
	return total
}

// setSearch picks a set's highest zone first, lowest candidate first, so the
// first set found is the lowest. It leaves a branch as soon as the richest
// zones left would not meet some need. With one need it never backtracks.
type setSearch []ranked

func (s setSearch) complete(chosen, open zoneSet, missing int) zoneSet {
	if open.size() < missing {
		return 0
	}
	for i := range s {
		if r := &s[i]; r.have.sum(chosen)+r.richest(open, missing) < r.amount {
			return 0
		}
	}
	if missing == 0 {
		return chosen
	}
	for rest := open; rest != 0; rest &= rest - 1 {
		z := rest.first()
		if found := s.complete(chosen|only(z), open&below(z), missing-1); found != 0 {
			return found
		}
	}
	return 0
}
