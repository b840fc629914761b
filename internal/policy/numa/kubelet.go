package numa

import "github.com/ebb-scheduler/ebb/internal/model/report"

// This file and the two for CPUs and memory follow k8s.io/kubernetes/pkg/kubelet/cm.
// The kubelet lists every set of zones for every resource and merges the lists.
// Under the policies that can refuse a pod, that comes to a search for one set:
// the lowest that is as narrow as each resource could ever be.

// placeNative places a pod as the kubelet does.
func (t *trial) placeNative(p *Pod) bool {
	if t.refusesSplitByte(p) {
		return false
	}
	t.reusable.copyFrom(t.free)
	clear(t.reusable.cells)

	var hint zoneSet
	var ok bool
	var pinnedBuffer, memoryBuffer [fewResources]claim
	if t.podScope {
		if hint, ok = t.hint(t.split(pinnedBuffer[:0], memoryBuffer[:0], p.whole.aligned)); !ok {
			return false
		}
	}
	for i := range p.containers {
		c := &p.containers[i]
		pinned, memory := t.split(pinnedBuffer[:0], memoryBuffer[:0], c.aligned)
		if !t.podScope {
			if hint, ok = t.hint(pinned, memory); !ok {
				return false
			}
		}
		zones, ok := t.takeMemory(memory, hint, c.temporary)
		if !ok {
			return false
		}
		for _, claim := range pinned {
			zones |= t.takePinned(claim, hint, c.temporary)
		}
		t.taken = append(t.taken, taken{c.name, zones})
	}
	// What no later container wanted stays with the pod.
	for i, amount := range t.reusable.cells {
		t.free.cells[i] -= amount
	}
	return true
}

// split appends the requests for CPUs and devices to pinned, and the rest to memory.
func (m *machine) split(pinned, memory []claim, aligned requests) (_, _ []claim) {
	var buffer [fewResources]claim
	for _, c := range m.claims(buffer[:0], aligned) {
		switch res := &m.resources[c.resource]; {
		case res.manager == memoryManager:
			memory = append(memory, c)
		case c.amount > 0 || res.present != 0: // With no devices at all, the manager has no preference.
			pinned = append(pinned, c)
		}
	}
	return pinned, memory
}

// hint returns the topology manager's choice for a unit. It is 0 where the
// managers are left to choose for themselves.
func (t *trial) hint(pinned, memory []claim) (zoneSet, bool) {
	var buffer [fewResources]need
	query := setQuery{needs: t.free.needs(buffer[:0], pinned), among: t.all}
	for _, c := range pinned {
		width := t.width(c)
		if query.size != 0 && query.size != width {
			return 0, false
		}
		query.size = width
		query.forced |= t.reusable.row(c.resource).nonZero()
		// This binds even a request for 0 devices.
		query.among &= t.resources[c.resource].present
	}

	// A memory manager that finds no set at all offers no hints, which counts
	// as having no preference. It gets its say when it allocates.
	withMemory := len(memory) > 0 && t.hasMemoryAnywhere(memory)
	if withMemory {
		width := t.memoryWidth(memory)
		if query.size != 0 && query.size != width {
			return 0, false
		}
		query.size = width
	}

	var zones zoneSet
	switch {
	case query.size == 0 && t.method == kubeletSingle:
		return 0, true
	case query.size == 0:
		return t.all, true
	case query.size > 1 && t.method == kubeletSingle:
		return 0, false
	case withMemory:
		zones = t.lowestWithMemory(query, memory)
	default:
		zones = lowest(query.needs, query.size, query.among, query.forced)
	}
	return zones, zones != 0
}

// setQuery holds the arguments of a search.
type setQuery struct {
	needs         []need
	size          int
	among, forced zoneSet
}

// takePinned gives a container CPUs or devices from the zones of its hint, and
// returns those that it drew on.
func (t *trial) takePinned(c claim, hint zoneSet, temporary bool) (zones zoneSet) {
	free, reusable := t.free.row(c.resource), t.reusable.row(c.resource)
	var buffer [report.MaxZones]int64
	share := row(buffer[:len(free)])
	switch {
	case hint.size() == 1:
		share[hint.first()] = c.amount
	case t.resources[c.resource].manager == cpuManager:
		t.shareCPUs(share, c, hint)
	default:
		shareDevices(share, free, reusable, c.amount, hint)
	}

	zones = share.nonZero()
	for z := range zones.zones() {
		if temporary {
			reusable[z] = max(reusable[z], share[z])
		} else {
			reusable[z] = max(reusable[z]-share[z], 0)
			free[z] -= share[z]
		}
	}
	return zones
}

// shareDevices takes reusable devices first. Which others a container gets is
// up to the device plugin, so ID order is a guess.
func shareDevices(share, free, reusable row, amount int64, hint zoneSet) {
	for _, from := range [...]row{reusable, free} {
		for z := range hint.zones() {
			part := min(from[z]-share[z], amount)
			share[z] += part
			amount -= part
		}
	}
}
