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

// firstRejections returns, for each node, the rejection of the first plugin in the profile to give one.
// It is for a pod on which a counted or live plugin has a say.
func (c *cycle) firstRejections(ctx context.Context, local *reasons, rules podRules) (bySlot []*fwk.Status, why fallback) {
	bySlot = resized(&c.scratch.rejections, len(local.bySlot))
	reject := func(slot int, why *fwk.Status) { bySlot[slot] = cmp.Or(bySlot[slot], why) }
	isOpen := func(slot int) bool { return bySlot[slot] == nil }
	for _, plugin := range c.plugins.filters {
		switch name := plugin.Name; {
		case name == names.PodTopologySpread:
			if c.nodes.anyNominee(c.pod, isOpen, rules.hardSpread.counts) {
				return nil, bySpread
			}
			rules.hardSpread.filter(c, reject)
		case name == names.InterPodAffinity:
			if c.nodes.anyNominee(c.pod, isOpen, rules.repels) || c.nodes.anyNominee(c.pod, isOpen, rules.seeks) {
				return nil, byPodAffinity
			}
			rules.affinityRules.filter(c.nodes, reject)
		case c.plugins.local.Has(name):
			for slot, status := range local.bySlot {
				if status != nil && status.Plugin() == name {
					reject(slot, status)
				}
			}
		case c.live.filters.Has(name) && slices.Contains(bySlot, nil):
			var asked *grouping
			if slices.Contains(groupedPlugins, name) {
				asked = c.volumeGroups(isOpen)
			}
			if asked == nil {
				asked = oneGroupPerSlot(len(bySlot), isOpen)
			}
			answers := resized(&c.scratch.answers, len(bySlot))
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

func oneGroupPerSlot(slots int, isChosen func(slot int) bool) *grouping {
	g := &grouping{groupOf: make([]int, slots)}
	for slot := range slots {
		if isChosen(slot) {
			g.groupOf[slot], g.members = len(g.members), append(g.members, slot)
		}
	}
	return g
}

// prepareForPreemption gives the cycle's state what upstream's path would: now, or once a plugin calls usage.FinishPreFilter.
func (c *cycle) prepareForPreemption(ctx context.Context) error {
	finish := func() error {
		_, status, _ := c.framework.RunPreFilterPlugins(ctx, c.state, c.pod)
		return status.AsError()
	}
	if !c.plugins.ownPostFilters {
		return finish()
	}
	// Without FinishPreFilter, the counted filters must fail for want of their state. Skipped, they would pass every node.
	c.state.SetSkipFilterPlugins(c.framework.preFilter.skipped)
	usage.DeferPreFilter(c.state, finish)
	return nil
}
