package fastpath

import (
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// fastEvals are those of the resource plugins that have a say about one pod.
type fastEvals struct {
	each      []fastEval
	summaries []usage.NodeSummary
	// partial is set if some plugin has no FastEval.
	partial bool
}

type fastEval struct {
	at      usage.FastEval
	filters bool
	weight  int64
}

func (c *cycle) fastEvals() (all fastEvals) {
	skipped := c.skips()
	for _, plugin := range c.plugins.resource {
		g := fastEval{filters: plugin.filters && !skipped.filters.Has(plugin.name)}
		if !skipped.scorers.Has(plugin.name) {
			g.weight = plugin.weight
		}
		switch {
		case !g.filters && g.weight == 0:
		case plugin.evaluator == nil:
			all.partial = true
		default:
			g.at = plugin.evaluator.FastEval(c.state, c.pod)
			all.each = append(all.each, g)
		}
	}
	if len(all.each) > 0 {
		offers := usage.Offers{Reports: c.reports.View(), Now: c.reports.Now()}
		all.summaries = c.nodes.summaries.current(c.nodes, func(node fwk.NodeInfo) usage.NodeSummary { return usage.Summarize(node, offers, c.classifier) })
	}
	return all
}

// at adds the resource plugins' result to the constraint plugins', if FastEval settles it.
func (all *fastEvals) at(slot int, constraints nodeResult) (v nodeResult, settled bool) {
	v, settled = constraints, !all.partial
	for _, g := range all.each {
		switch result, score := g.at(&all.summaries[slot]); {
		case result == usage.FastFits:
			v = v.plus(g.weight * score)
		case result == usage.FastRejects && g.filters:
			return rejected, true
		default:
			settled = false
		}
	}
	return v, settled
}
