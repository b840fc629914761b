package fastpath

import (
	"context"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// A verdict is what some of the local plugins say of one node.
type verdict struct {
	// plain is the weighted sum of the scores that are final as they are.
	plain int64
	// These two are raw. They count in proportion to the most that a feasible node has.
	taints, affinity int32
}

var rejected = verdict{plain: -1}

func (v verdict) feasible() bool { return v.plain >= 0 }

func (v verdict) plus(score int64) verdict {
	v.plain += score
	return v
}

// verdicts are kept in two tiers: the site plugins' on a site, and all local
// plugins' on a shape. Pods of many sizes share a site.
type verdicts struct {
	asOf   position
	bySlot []verdict
	// others are the plugins to skip when the tier's own are asked.
	others skips
	// requests and reasons are a shape's alone.
	requests *framework.Resource
	// reasons is nil until a pod of the shape fits nowhere.
	reasons *reasons
}

// currentVerdicts returns what every node says to the pod's shape.
func (c *cycle) currentVerdicts(ctx context.Context) (*verdicts, fallback) {
	key, err := shapeOf(c.pod, c.classifier)
	if err != nil {
		return nil, byError
	}
	byShape, isNewShape := kept[verdicts](c.nodes.byShape, key)
	if byShape.requests == nil {
		byShape.requests = requestsOf(c.pod)
	}
	if needsDeviceClass(c.framework, byShape.requests) {
		return nil, byDevices
	}
	bySite, isNewSite := kept[verdicts](c.nodes.bySite, key.site)
	if isNewSite && !c.allowance.permits(len(c.nodes.list)) {
		return nil, byNewShape
	}

	why := c.updateSite(ctx, bySite)
	if why == "" {
		why = c.updateShape(ctx, byShape, bySite, isNewShape && !isNewSite)
	}
	// A DeviceClass may have appeared meanwhile.
	if why == "" && needsDeviceClass(c.framework, byShape.requests) {
		why = byDevices
	}
	if why != "" {
		*byShape = verdicts{}
	}
	return byShape, why
}

func (c *cycle) updateSite(ctx context.Context, bySite *verdicts) fallback {
	if bySite.asOf == 0 {
		bySite.bySlot, bySite.others = make([]verdict, len(c.nodes.list)), c.skips().and(loadPlugins)
	}
	if !c.judgeAll(ctx, c.nodes.changes(&bySite.asOf), bySite.others, func(slot int, v verdict, _ *fwk.Status) { bySite.bySlot[slot] = v }) {
		*bySite = verdicts{}
		return byError
	}
	return ""
}

// updateShape asks the plugins only about the nodes that a glance does not settle.
func (c *cycle) updateShape(ctx context.Context, byShape, bySite *verdicts, isRationed bool) fallback {
	if byShape.asOf == 0 {
		byShape.bySlot, byShape.others = make([]verdict, len(c.nodes.list)), c.skips().and(sitePlugins)
		byShape.others.filters.Insert(names.NodeResourcesFit)
	}
	need, rooms, glances := roomNeeded(byShape.requests, c.plugins.fit), c.nodes.rooms.current(c.nodes, roomOn), c.glances()
	var nominated, unsure []int
	for _, slot := range c.nodes.changes(&byShape.asOf) {
		switch site := bySite.bySlot[slot]; {
		case !site.feasible() || !rooms[slot].holds(&need):
			byShape.bySlot[slot] = rejected
		case c.nodes.hasNominees(slot):
			nominated = append(nominated, slot)
		default:
			var settled bool
			if byShape.bySlot[slot], settled = glances.at(slot, site); !settled {
				unsure = append(unsure, slot)
			}
		}
	}
	if isRationed && !c.allowance.permits(len(unsure)) {
		return byNewShape
	}

	sound := c.judgeAll(ctx, unsure, byShape.others, func(slot int, v verdict, _ *fwk.Status) {
		if v.feasible() {
			v = bySite.bySlot[slot].plus(v.plain)
		}
		byShape.bySlot[slot] = v
	}) && c.judgeAll(ctx, nominated, c.skips(), func(slot int, v verdict, _ *fwk.Status) { byShape.bySlot[slot] = v })
	if !sound {
		return byError
	}
	return ""
}
