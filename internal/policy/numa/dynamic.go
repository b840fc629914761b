package numa

import "slices"

// placeDynamic places a pod as Katalyst's resource plugins do: by its main
// container alone.
func (t *trial) placeDynamic(p *Pod) bool {
	main := &p.containers[p.main]
	var allBuffer, alignedBuffer [fewResources]claim
	all := slices.DeleteFunc(t.claims(allBuffer[:0], main.requests), func(c claim) bool { return c.amount == 0 })
	aligned := t.aligned(alignedBuffer[:0], all)

	among := t.all
	if p.binding == Exclusive {
		among = t.idle(aligned)
	}
	var buffer [fewResources]need
	var zones zoneSet
	switch {
	case t.method == dynamicSingle:
		zones = lowest(t.free.needs(buffer[:0], all), 1, among, 0)
	case p.binding == Exclusive:
		zones = t.lowestWithinSocket(t.free.needs(buffer[:0], aligned), t.widest(aligned), among)
	default:
		zones = lowest(t.free.needs(buffer[:0], aligned), 1, among, 0)
	}
	if zones == 0 {
		return false
	}

	// Only what is not aligned can be missing from the set.
	for _, c := range all {
		free := t.free.row(c.resource)
		_, missing := free.take(zones, c.amount)
		if _, missing = free.take(t.all, missing); missing > 0 {
			return false
		}
	}
	if p.binding == Exclusive {
		t.close(t.machine, zones)
	}
	t.taken = append(t.taken, taken{main.name, zones})
	return true
}

// aligned appends the claims on aligned resources.
func (m *machine) aligned(to, claims []claim) []claim {
	for _, c := range claims {
		if m.resources[c.resource].aligned {
			to = append(to, c)
		}
	}
	return to
}

// idle returns the zones where nothing of the claimed resources is in use.
func (t *trial) idle(claims []claim) zoneSet {
	idle := t.all
	for _, c := range claims {
		for z, free := range t.free.row(c.resource) {
			if free != t.allocatable.row(c.resource)[z] {
				idle &^= only(z)
			}
		}
	}
	return idle
}

// lowestWithinSocket is lowest, but keeps a set in one socket if an average
// socket has that many zones.
func (m *machine) lowestWithinSocket(needs []need, size int, among zoneSet) (best zoneSet) {
	if size > len(m.ids)/len(m.sockets) {
		return lowest(needs, size, among, 0)
	}
	for _, socket := range m.sockets {
		best = lower(best, lowest(needs, size, among&socket, 0))
	}
	return best
}

// close gives zones to an exclusive pod.
func (r *room) close(m *machine, zones zoneSet) {
	for i, res := range m.resources {
		if res.aligned {
			r.free.row(i).take(zones, maxRequest)
		}
	}
}
