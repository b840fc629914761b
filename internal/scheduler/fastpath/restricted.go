package fastpath

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// firstRejections is for a pod that others than the local plugins restrict too. Each node's is that of the first plugin in the profile to reject it.
func (c *cycle) firstRejections(ctx context.Context, local *reasons, rules podRules) (bySlot []*fwk.Status, why fallback) {
	for _, nominee := range c.nodes.nomineesAheadOf(c.pod) {
		if rules.seeks(nominee) {
			return nil, byPodAffinity
		}
		if why := rules.brokenBy(nominee); why != "" {
			return nil, why
		}
	}

	bySlot = make([]*fwk.Status, len(local.bySlot))
	reject := func(slot int, why *fwk.Status) { bySlot[slot] = cmp.Or(bySlot[slot], why) }
	var groups *grouping
	for _, plugin := range c.plugins.filters {
		switch name := plugin.Name; {
		case name == names.PodTopologySpread:
			rules.hardSpread.filter(c, reject)
		case name == names.InterPodAffinity:
			rules.affinityRules.filter(c.nodes, reject)
		case c.plugins.local.Has(name):
			for slot, status := range local.bySlot {
				if status != nil && status.Plugin() == name {
					reject(slot, status)
				}
			}
		case c.live.filters.Has(name) && slices.Contains(bySlot, nil):
			isOpen := func(slot int) bool { return bySlot[slot] == nil }
			var asked *grouping
			if slices.Contains(groupedPlugins, name) {
				if groups == nil {
					groups = c.volumeGroups(isOpen)
				}
				asked = groups
			}
			if asked == nil {
				asked = apart(len(bySlot), isOpen)
			}
			answers := make([]*fwk.Status, len(bySlot))
			if !c.reject(ctx, asked.members, c.only(skips{filters: sets.New(name)}), answers, &local.shared) {
				return nil, byError
			}
			for slot := range bySlot {
				if isOpen(slot) {
					reject(slot, answers[asked.members[asked.groupOf[slot]]])
				}
			}
		}
	}
	return bySlot, ""
}

// apart puts each of the chosen slots in a group of its own.
func apart(slots int, isChosen func(slot int) bool) *grouping {
	g := &grouping{groupOf: make([]int, slots)}
	for slot := range slots {
		if isChosen(slot) {
			g.groupOf[slot], g.members = len(g.members), append(g.members, slot)
		}
	}
	return g
}

// prepareForPreemption leaves the cycle's state as upstream's path would, or leaves that to whoever needs it.
func (c *cycle) prepareForPreemption(ctx context.Context) error {
	finish := func() error {
		_, status, _ := c.framework.RunPreFilterPlugins(ctx, c.state, c.pod)
		return status.AsError()
	}
	if !c.plugins.defersPreFilter {
		return finish()
	}
	// A filter that is run too early then fails, and does not pass a node wrongly.
	c.state.SetSkipFilterPlugins(c.framework.preFilter.skipped)
	usage.DeferPreFilter(c.state, finish)
	return nil
}
