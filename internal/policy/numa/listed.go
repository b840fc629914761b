package numa

import (
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/report"
)

// holding is what a report lists for one consumer.
type holding struct {
	zones   zoneSet
	amounts table
}

// holdings sorts a report's allocations by pod. Those that name no pod are
// returned together.
func (m *machine) holdings(cnr *report.Topology) (pods map[report.Consumer]holding, others holding) {
	pods = map[report.Consumer]holding{}
	for z, zone := range cnr.Zones {
		for _, a := range zone.Allocations {
			h, ok := pods[a.Pod]
			if !ok {
				h.amounts = newTable(len(m.resources), len(m.ids))
			}
			h.zones |= only(z)
			for i, amount := range a.Requests {
				sum := &h.amounts.row(i)[z]
				*sum = min(*sum+amount, report.MaxZoneAmount)
			}
			pods[a.Pod] = h
		}
	}
	others = pods[report.Consumer{}]
	delete(pods, report.Consumer{})
	return pods, others
}

// charge takes what is listed of one resource from the zones that list it.
func (n *Node) charge(resource int, held holding, zones zoneSet) {
	for z := range zones.zones() {
		n.free.row(resource).take(only(z), held.amounts.row(resource)[z])
	}
}

// chargeOthers counts allocations that name no pod. Nothing says that they are gone.
func (n *Node) chargeOthers(held holding) {
	if held.zones == 0 {
		return
	}
	for i := range n.resources {
		n.charge(i, held, held.zones)
	}
	n.groupSingly(n.memoryZones(held))
}

func (n *Node) chargeDynamic(binding Binding, held holding) {
	for i, res := range n.resources {
		// Shared pods make way when a dedicated pod arrives.
		if binding >= Dedicated || res.name != v1.ResourceCPU && res.name != v1.ResourceMemory {
			n.charge(i, held, held.zones)
		}
	}
	if binding == Exclusive {
		n.close(&n.machine, held.zones)
	}
}

func (n *Node) chargeNative(p *Pod, held holding, initialized bool) {
	singles := n.memoryZones(held)
	groups := n.inferGroups(p, held, singles)
	for _, group := range groups {
		n.group(group)
		singles &^= group
	}
	n.groupSingly(singles)

	for i, res := range n.resources {
		if res.manager != memoryManager {
			n.charge(i, held, held.zones)
			continue
		}
		n.charge(i, held, singles)
		// Reports split a group's memory evenly. The kubelet fills zone after zone.
		for _, group := range groups {
			n.free.row(i).take(group, held.amounts.row(i).sum(group))
		}
	}
	n.chargeInitSurplus(p, held, initialized)
}

// chargeInitSurplus counts what init containers hold beyond the containers
// that follow them, which the kubelet's pod-resources API leaves out. CPUs and
// devices stay with the pod for good, and memory until it is initialized.
func (n *Node) chargeInitSurplus(p *Pod, held holding, initialized bool) {
	for _, c := range n.claims(nil, p.whole.aligned) {
		res, listed := n.resources[c.resource], held.amounts.row(c.resource)
		if initialized && res.manager == memoryManager {
			continue
		}
		var running int64
		for _, container := range p.containers {
			if !container.temporary {
				running = min(running+container.aligned.of(res.name), maxRequest)
			}
		}
		zones := listed.nonZero()
		if zones == 0 {
			zones = held.zones
		}
		n.free.row(c.resource).take(zones, max(c.amount-max(running, listed.sum(n.all)), 0))
	}
}

func (m *machine) memoryZones(held holding) (zones zoneSet) {
	for i, res := range m.resources {
		if res.manager == memoryManager {
			zones |= held.amounts.row(i).nonZero()
		}
	}
	return zones
}

func (r *room) groupSingly(zones zoneSet) {
	for z := range (zones & r.ungrouped()).zones() {
		r.group(only(z))
	}
}

// inferGroups finds the sets of several zones among those where a pod holds
// memory. Reports do not name them, but a container too large for one zone
// leaves equal parts in each zone of its set.
func (m *machine) inferGroups(p *Pod, held holding, zones zoneSet) (groups []zoneSet) {
	if zones.size() < 2 {
		return nil
	}
	if m.podScope && m.method == kubeletRestricted {
		if _, memory := m.split(nil, nil, p.whole.aligned); m.memoryWidth(memory) > 1 {
			return []zoneSet{zones}
		}
	}
	for _, c := range p.containers {
		_, memory := m.split(nil, nil, c.aligned)
		width := m.memoryWidth(memory)
		if width < 2 || c.temporary {
			continue
		}
		group := lowest(nil, width, held.withEqualParts(memory, width, zones), 0)
		if group == 0 {
			group = lowest(nil, width, zones, 0)
		}
		if group != 0 {
			groups = append(groups, group)
			zones &^= group
		}
	}
	return groups
}

// withEqualParts returns the zones that hold one of so many parts of each claim.
func (h holding) withEqualParts(claims []claim, parts int, zones zoneSet) zoneSet {
	for _, c := range claims {
		for z := range zones.zones() {
			// Some zone gets the remainder of the division.
			if over := h.amounts.row(c.resource)[z] - c.amount/int64(parts); over < 0 || over >= int64(parts) {
				zones &^= only(z)
			}
		}
	}
	return zones
}
