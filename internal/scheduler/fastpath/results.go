package fastpath

import (
	"context"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// A nodeResult is what some of the local plugins say of one node.
type nodeResult struct {
	// plain is the weighted sum of the scores that are final as they are.
	plain int64
	// These two are raw. They count in proportion to the most that a feasible node has.
	taints, affinity int32
}

var rejected = nodeResult{plain: -1}

func (v nodeResult) feasible() bool { return v.plain >= 0 }

func (v nodeResult) plus(score int64) nodeResult {
	v.plain += score
	return v
}

// nodeResults are cached in two tiers: the constraint plugins' for a constraintsKey, and all
// local plugins' for an equivalenceClass. Pods of many sizes share their constraints.
type nodeResults struct {
	asOf   position
	bySlot []nodeResult
	// raw has the scores of each normalized plugin of the tier.
	raw []column[int64]
	// images and inclusions are a constraintsKey's alone.
	images     imageScores
	inclusions column[inclusion]
	// key, requests and reasons are a class's alone.
	key      equivalenceClass
	requests *framework.Resource
	// reasons is nil until a pod of the class fits nowhere.
	reasons *reasons
}

// currentResults returns what every node says to the pod's class. It sets c.byConstraints.
func (c *cycle) currentResults(ctx context.Context) (*nodeResults, fallback) {
	key, err := c.plugins.classOf(c.pod, c.classifier)
	if err != nil {
		return nil, byError
	}
	byClass, _ := getOrCreate[nodeResults](c.nodes.byClass, key)
	if byClass.requests == nil {
		byClass.key, byClass.requests = key, requestsOf(c.pod)
	}
	if needsDeviceClass(c.framework, byClass.requests) {
		return nil, byDevices
	}
	byConstraints, areNewConstraints := getOrCreate[nodeResults](c.nodes.byConstraints, key.constraints)
	if areNewConstraints && !c.limiter.allow(len(c.nodes.list)) {
		return nil, byNewClass
	}

	c.byConstraints = byConstraints
	why := c.updateConstraints(ctx, byConstraints)
	if why == "" {
		why = c.updateClass(ctx, byClass, byConstraints)
	}
	// A DeviceClass may have appeared meanwhile.
	if why == "" && needsDeviceClass(c.framework, byClass.requests) {
		why = byDevices
	}
	if why != "" {
		*byClass = nodeResults{}
	}
	return byClass, why
}

func (c *cycle) updateConstraints(ctx context.Context, byConstraints *nodeResults) fallback {
	byConstraints.bySlot = fitted(c.nodes, byConstraints.bySlot)
	changed := slices.Collect(c.nodes.changes(&byConstraints.asOf))
	if len(changed) > 0 && !c.evaluateAll(ctx, changed, c.skips().and(c.plugins.resource.names), func(slot int, v nodeResult, _ *fwk.Status) { byConstraints.bySlot[slot] = v }) {
		*byConstraints = nodeResults{}
		return byError
	}
	return ""
}

func (c *cycle) updateClass(ctx context.Context, byClass, byConstraints *nodeResults) fallback {
	byClass.bySlot = fitted(c.nodes, byClass.bySlot)
	need, free, calls := checkedRequests(byClass.requests, c.plugins.fit), c.nodes.free.current(c.nodes, usage.Free), c.directCalls(ctx)
	var nominated []int
	for slot := range c.nodes.changes(&byClass.asOf) {
		switch constraints := byConstraints.bySlot[slot]; {
		case !constraints.feasible() || !need.Within(free[slot]):
			byClass.bySlot[slot] = rejected
		case c.nodes.hasNominees(slot):
			nominated = append(nominated, slot)
		default:
			var status *fwk.Status
			if byClass.bySlot[slot], status = calls.evaluate(ctx, slot, constraints); status != nil && !status.IsRejected() {
				return byError
			}
		}
	}
	if !c.evaluateAll(ctx, nominated, c.skips(), func(slot int, v nodeResult, _ *fwk.Status) { byClass.bySlot[slot] = v }) {
		return byError
	}
	return ""
}
