package fastpath

import (
	"github.com/ebb-scheduler/ebb/internal/usage"
)

// readings are the figures of each slot, side by side in memory. Through the
// framework, finding them again for each shape would be nearly all of the work.
type readings struct {
	asOf  position
	rooms []room
	// gauges is empty if no profile reads reports.
	gauges []usage.Gauge
}

func (p *Path) currentReadings() *readings {
	nodes, r := p.nodes.list, &p.nodes.readings
	if r.asOf == 0 {
		r.rooms = make([]room, len(nodes))
		if p.reports != nil {
			r.gauges = make([]usage.Gauge, len(nodes))
		}
	}
	for _, slot := range p.nodes.changes(&r.asOf) {
		r.rooms[slot] = roomOn(nodes[slot])
		if p.reports != nil {
			r.gauges[slot] = usage.GaugeOf(nodes[slot], usage.Offers{Reports: p.reports.View(), Now: p.reports.Now()}, p.classifier)
		}
	}
	return r
}

// glances are those of the load plugins that have a say about one pod.
type glances struct {
	each []glance
	// partial is set if some plugin cannot glance.
	partial bool
}

type glance struct {
	at      usage.Glance
	filters bool
	weight  int64
}

func (c *cycle) glances() (all glances) {
	skipped := c.skips()
	for _, plugin := range c.plugins.load {
		g := glance{filters: plugin.filters && !skipped.filters.Has(plugin.name)}
		if !skipped.scorers.Has(plugin.name) {
			g.weight = plugin.weight
		}
		switch {
		case !g.filters && g.weight == 0:
		case plugin.glancer == nil:
			all.partial = true
		default:
			g.at = plugin.glancer.Glance(c.state, c.pod)
			all.each = append(all.each, g)
		}
	}
	return all
}

// at adds the load plugins' verdict to the site plugins', if a glance settles it.
func (all *glances) at(r *readings, slot int, site verdict) (v verdict, settled bool) {
	v, settled = site, !all.partial
	for _, g := range all.each {
		switch sight, score := g.at(&r.gauges[slot]); {
		case sight == usage.Passes:
			v = v.plus(g.weight * score)
		case sight == usage.Refuses && g.filters:
			return rejected, true
		default:
			settled = false
		}
	}
	return v, settled
}
