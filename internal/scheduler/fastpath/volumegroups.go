package fastpath

import (
	"context"
	"math"
	"strings"
	"unique"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
)

// maxVolumeChecks is about the sample that upstream's path takes of a large cluster. More checks cost more than that path.
const maxVolumeChecks = 500

// VolumeBinding's Score reads without a lock what its Filter writes, so groups must be too few to be asked in parallel.
const _ = uint(minParallel - maxVolumeChecks - 1)

var (
	// groupedPlugins are asked about one node of each volumeGroup.
	groupedPlugins = []string{names.VolumeBinding, names.VolumeZone, names.NodeVolumeLimits}
	volumePlugins  = sets.New(names.VolumeRestrictions).Insert(groupedPlugins...)
)

// A volumeGroup is nodes that the groupedPlugins cannot tell apart, for one pod. Groups are
// made afresh in each cycle, so no change to a claim, a volume or an attachment can be missed.
type volumeGroup struct {
	// labels stands for the values of those labels that the pod's volumes ask about.
	labels uint64
	// drivers is what the node's CSINode says, but for the limits.
	drivers unique.Handle[string]
	// alone is the slot plus one of a node that is like no other, as one that may be at an attach limit.
	alone int
}

// askGroups applies the groupedPlugins' verdicts and scores, and returns the plugins that are left to ask. All are left if there are too many groups.
func (c *cycle) askGroups(ctx context.Context, results []nodeResult) (left skips, why fallback) {
	groups := c.volumeGroups(func(slot int) bool { return results[slot].feasible() })
	if groups == nil {
		return c.live, ""
	}
	grouped, groupOf, members := sets.New(groupedPlugins...), groups.groupOf, groups.members
	answers := make([]nodeResult, len(members))
	// VolumeBinding's scores are final, and equal on all nodes where its PreScore would skip.
	if !c.evaluateAll(ctx, members, c.only(skips{c.live.filters.Intersection(grouped), c.live.scorers.Intersection(grouped)}), func(slot int, v nodeResult, _ *fwk.Status) { answers[groupOf[slot]] = v }) {
		return left, byError
	}
	for slot, v := range results {
		if !v.feasible() {
			continue
		}
		if answer := answers[groupOf[slot]]; answer.feasible() {
			results[slot] = v.plus(answer.plain)
		} else {
			results[slot] = rejected
		}
	}
	return skips{c.live.filters.Difference(grouped), c.live.scorers.Difference(grouped)}, ""
}

// A grouping numbers the group of some slots, and has one member of each group.
type grouping struct{ groupOf, members []int }

// A volumeGrouper groups the slots that a cycle asks about, each once. The others have the number -1.
type volumeGrouper struct {
	grouping
	groupFor func(slot int) volumeGroup
	numbers  map[volumeGroup]int
}

// volumeGroups returns nil if it cannot tell the chosen slots' groups, or if there are too many. A group's member need not be chosen.
func (c *cycle) volumeGroups(isChosen func(slot int) bool) *grouping {
	if c.grouper == nil {
		if c.grouper = c.newVolumeGrouper(); c.grouper == nil {
			return nil
		}
	}
	g := c.grouper
	for slot, number := range g.groupOf {
		if number >= 0 || !isChosen(slot) {
			continue
		}
		group := g.groupFor(slot)
		number, known := g.numbers[group]
		if !known {
			if number = len(g.members); number == maxVolumeChecks {
				return nil
			}
			g.numbers[group], g.members = number, append(g.members, slot)
		}
		g.groupOf[slot] = number
	}
	return &g.grouping
}

// newVolumeGrouper returns nil if it cannot tell what the pod's volumes ask of a node.
func (c *cycle) newVolumeGrouper() *volumeGrouper {
	needs, ok := c.plugins.volumes.needsOf(c.pod, c.live.filters)
	byLabels := resized(&c.scratch.labelClasses, len(c.nodes.list))
	if !ok || !c.nodes.classify(needs.labels, byLabels) {
		return nil
	}
	attaching, groupOf := c.attaching(), resized(&c.scratch.groupOf, len(byLabels))
	for slot := range groupOf {
		groupOf[slot] = -1
	}
	return &volumeGrouper{grouping: grouping{groupOf: groupOf}, numbers: map[volumeGroup]int{}, groupFor: func(slot int) volumeGroup {
		drivers, mayBeFull := attaching(slot)
		group := volumeGroup{labels: byLabels[slot], drivers: drivers}
		if mayBeFull || c.nodes.names[slot] == needs.selectedNode || c.nodes.hasNominees(slot) {
			group.alone = slot + 1
		}
		return group
	}}
}

// classify fills in a number for each slot, which is equal where the labels that are asked about cannot be told apart.
func (t *nodeTable) classify(asked askedLabels, bySlot []uint64) (ok bool) {
	const absent, other, firstNamed = 0, 1, 2
	combinations := uint64(1)
	for key, values := range asked {
		d := t.domainsBy(key)
		classOf, classes := make([]uint64, len(d.ids)), uint64(firstNamed)
		for id := range classOf {
			classOf[id] = other
		}
		if values == nil {
			values = sets.KeySet(d.ids)
		}
		for value := range values {
			if id, known := d.ids[value]; known {
				classOf[id] = classes
				classes++
			}
		}
		if combinations > math.MaxUint64/classes {
			return false
		}
		combinations *= classes
		for slot, id := range d.of {
			class := uint64(absent)
			if d.labelled[slot] {
				class = classOf[id]
			}
			bySlot[slot] = bySlot[slot]*classes + class
		}
	}
	return true
}

// A csiSummary is what NodeVolumeLimits reads of a CSINode.
type csiSummary struct {
	of      *storagev1.CSINode
	drivers unique.Handle[string]
	// limit is the lowest of any driver.
	limit int
}

// attaching returns a function that gives a node's drivers, and whether the pod could take it past an attach limit.
func (c *cycle) attaching() func(slot int) (drivers unique.Handle[string], mayBeFull bool) {
	t, v := c.nodes, c.plugins.volumes
	if !c.live.filters.Has(names.NodeVolumeLimits) {
		return func(int) (unique.Handle[string], bool) { return unique.Handle[string]{}, false }
	}
	// This counts a volume twice, for its pod and its attachment, which only has more nodes asked alone.
	inPods, attached := t.attachable.current(t, attachableOn), resized(&c.scratch.attached, len(t.list))
	attachments, _ := v.attachments.List(labels.Everything()) // A cache cannot fail to list.
	for _, attachment := range attachments {
		if slot, known := t.slots[attachment.Spec.NodeName]; known {
			attached[slot]++
		}
	}
	t.csiNodes = fitted(t, t.csiNodes)
	wanted := attachableIn(c.pod)
	return func(slot int) (unique.Handle[string], bool) {
		object, _, _ := v.csiNodes.GetByKey(t.names[slot]) // Nor to get.
		node, exists := object.(*storagev1.CSINode)
		if !exists {
			return unique.Handle[string]{}, false
		}
		if t.csiNodes[slot].of != node {
			t.csiNodes[slot] = summarizeCSINode(node)
		}
		return t.csiNodes[slot].drivers, inPods[slot]+attached[slot]+wanted > t.csiNodes[slot].limit
	}
}

func summarizeCSINode(node *storagev1.CSINode) csiSummary {
	limit, drivers := math.MaxInt, []string{node.Annotations[v1.MigratedPluginsAnnotationKey]}
	for _, driver := range node.Spec.Drivers {
		drivers = append(drivers, driver.Name)
		if driver.Allocatable != nil && driver.Allocatable.Count != nil {
			limit = min(limit, int(*driver.Allocatable.Count))
		}
	}
	return csiSummary{node, unique.Make(strings.Join(drivers, " ")), limit}
}

func attachableOn(node fwk.NodeInfo) (count int) {
	for _, info := range node.GetPods() {
		count += attachableIn(info.GetPod())
	}
	return count
}

// attachableIn counts all of a pod's volumes but those of the common kinds that are never attached.
func attachableIn(pod *v1.Pod) (count int) {
	for i := range pod.Spec.Volumes {
		if v := &pod.Spec.Volumes[i]; v.Projected == nil && v.Secret == nil && v.ConfigMap == nil && v.EmptyDir == nil && v.DownwardAPI == nil && v.HostPath == nil {
			count++
		}
	}
	return count
}
