package fastpath

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

const (
	// maxShared bounds the rejections that are kept for a class.
	maxShared = 32
	// maxRefusals bounds the classes whose lastRefusal is kept. Each takes up to 50 bytes a node.
	maxRefusals = 16
)

// reasons are the local plugins' rejections of a class that fits nowhere. A node that they all pass has nil.
type reasons struct {
	asOf   position
	bySlot []*fwk.Status
	// shared are rejections that many nodes point to, where each would hold a copy.
	shared []*fwk.Status
}

// A lastRefusal is the rejections of a class's last pod. The map is never changed, as a plugin may hold on to it.
type lastRefusal struct {
	bySlot []*fwk.Status
	byName map[string]*fwk.Status
	// absent is the status of the nodes that byName leaves out.
	absent *fwk.Status
}

// set lists every node as upstream does, or if brief only those without the commonest rejection.
// That saves upstream's message from going through an entry for each node.
func (r *lastRefusal) set(names []string, statuses []*fwk.Status, brief bool) {
	*r = lastRefusal{bySlot: append(r.bySlot[:0], statuses...), absent: fwk.NewStatus(fwk.UnschedulableAndUnresolvable)}
	leftOut := 0
	if brief {
		counts := map[*fwk.Status]int{}
		for _, status := range statuses {
			if counts[status]++; counts[status] > leftOut {
				r.absent, leftOut = status, counts[status]
			}
		}
	}
	r.byName = make(map[string]*fwk.Status, len(statuses)-leftOut)
	for slot, status := range statuses {
		if status != r.absent {
			r.byName[names[slot]] = status
		}
	}
}

// fitError returns the error that upstream gives for a pod that fits nowhere.
func (c *cycle) fitError(ctx context.Context, byClass *nodeResults, rules podRules) (*framework.FitError, fallback) {
	local, ok := c.localRejections(ctx, byClass)
	if !ok {
		return nil, byError
	}
	if !c.stillRejected(ctx, local.bySlot) || !c.holdsAfterChanges(ctx, local.bySlot) {
		return nil, byChange
	}
	statuses := local.bySlot
	if rules.restriction() != "" || c.liveRestriction() != "" {
		var why fallback
		if statuses, why = c.firstRejections(ctx, local, rules); why != "" {
			return nil, why
		}
		if c.prepareForPreemption(ctx) != nil {
			return nil, byError
		}
	}

	var diagnosis framework.Diagnosis
	for slot, status := range statuses {
		if status == nil {
			c.nodes.invalidateSlot(slot)
			return nil, byChange
		}
		if slot == 0 || status != statuses[slot-1] {
			diagnosis.AddPluginStatus(status)
		}
	}
	last, _ := getOrCreate[lastRefusal](c.nodes.refusals, byClass.key)
	if !slices.Equal(last.bySlot, statuses) {
		last.set(c.nodes.names, statuses, c.plugins.ownPostFilters)
	}
	diagnosis.NodeToStatus = framework.NewNodeToStatus(last.byName, last.absent)
	return &framework.FitError{Pod: c.pod, NumAllNodes: len(statuses), Diagnosis: diagnosis}, ""
}

func (c *cycle) localRejections(ctx context.Context, byClass *nodeResults) (_ *reasons, ok bool) {
	if byClass.reasons == nil {
		byClass.reasons = &reasons{}
	}
	r := byClass.reasons
	r.bySlot = fitted(c.nodes, r.bySlot)
	var invalid []int
	for slot := range c.nodes.changes(&r.asOf) {
		if r.bySlot[slot] = nil; !byClass.bySlot[slot].feasible() {
			invalid = append(invalid, slot)
		}
	}
	if ok = c.reject(ctx, invalid, c.skips(), r.bySlot, &r.shared); !ok || len(r.shared) == maxShared { // Each node may now hold a rejection of its own, which is too much to keep.
		byClass.reasons = nil
	}
	return r, ok
}

// reject fills in what the filters that are not skipped say of some nodes.
func (c *cycle) reject(ctx context.Context, slots []int, skipped skips, bySlot []*fwk.Status, shared *[]*fwk.Status) (ok bool) {
	if !c.evaluateAll(ctx, slots, skipped.withoutScores(c.plugins), func(slot int, _ nodeResult, status *fwk.Status) { bySlot[slot] = status }) {
		return false
	}
	for _, slot := range slots {
		if bySlot[slot] == nil {
			continue
		}
		if i := slices.IndexFunc(*shared, func(known *fwk.Status) bool { return sameRejection(known, bySlot[slot]) }); i >= 0 {
			bySlot[slot] = (*shared)[i]
		} else if len(*shared) < maxShared {
			*shared = append(*shared, bySlot[slot])
		}
	}
	return true
}

// stillRejected asks each plugin that rejects the pod about one of its nodes.
func (c *cycle) stillRejected(ctx context.Context, statuses []*fwk.Status) bool {
	heard := sets.New[string]()
	for slot, status := range statuses {
		if status == nil || slot > 0 && status == statuses[slot-1] || heard.Has(status.Plugin()) {
			continue
		}
		if heard.Insert(status.Plugin()); !c.answersAlike(ctx, slot, status) {
			c.nodes.invalidateSlot(slot)
			return false
		}
	}
	return true
}

// holdsAfterChanges asks again about the nodes that have changed during the cycle. The plugins
// asked to hear of changes only in this cycle, so one that came just before would be lost.
func (c *cycle) holdsAfterChanges(ctx context.Context, statuses []*fwk.Status) bool {
	changed, all := c.feed.take()
	if all {
		c.feed.changed("")
		return false
	}
	c.nodes.invalidate(changed)
	return !slices.ContainsFunc(changed, func(node string) bool {
		slot, known := c.nodes.slots[node]
		return known && !c.answersAlike(ctx, slot, statuses[slot])
	})
}

// answersAlike reports whether the local plugins still give a node that status, which is nil if they passed it.
func (c *cycle) answersAlike(ctx context.Context, slot int, status *fwk.Status) bool {
	live := c.filter(ctx, slot)
	return live == status || live != nil && status != nil && sameRejection(live, status)
}

// sameRejection ignores the order of reasons, which NodeResourcesFit takes from a map.
func sameRejection(a, b *fwk.Status) bool {
	if a.Code() != b.Code() || a.Plugin() != b.Plugin() {
		return false
	}
	ours, theirs := a.Reasons(), b.Reasons()
	return len(ours) == len(theirs) && !slices.ContainsFunc(ours, func(reason string) bool { return !slices.Contains(theirs, reason) })
}
