package fastpath

import (
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/usage"
)

// glances are those of the load plugins that have a say about one pod.
type glances struct {
	each   []glance
	gauges []usage.Gauge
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
	if len(all.each) > 0 {
		offers := usage.Offers{Reports: c.reports.View(), Now: c.reports.Now()}
		all.gauges = c.nodes.gauges.current(c.nodes, func(node fwk.NodeInfo) usage.Gauge { return usage.GaugeOf(node, offers, c.classifier) })
	}
	return all
}

// at adds the load plugins' verdict to the site plugins', if a glance settles it.
func (all *glances) at(slot int, site verdict) (v verdict, settled bool) {
	v, settled = site, !all.partial
	for _, g := range all.each {
		switch sight, score := g.at(&all.gauges[slot]); {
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
