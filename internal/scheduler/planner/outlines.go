package planner

import (
	"math"
	"slices"
	"unique"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/quotas"
)

// An outline has just enough of one generation of a NodeInfo to tell that it has no candidate.
type outline struct {
	generation     int64
	name           string
	lowestPriority int32
	// parties are those of its pods that are not terminating. They are kept only where namespaces share capacity.
	parties []sharing.Party
}

// withLowerPriority returns the nodes that have a pod below that priority. For a backlog that is usually none, so
// this is most of what a refusal costs: outlines go by position, to spare a lookup by name for each node.
func (p *Planner) withLowerPriority(all []fwk.NodeInfo, priority int32) (nodes []fwk.NodeInfo) {
	p.outlines = slices.Grow(p.outlines[:0], len(all))[:len(all)]
	for i, info := range all {
		if generation := info.GetGeneration(); p.outlines[i].generation != generation {
			p.outlines[i] = outline{generation, info.Node().Name, lowestPriority(info), p.partiesOn(info)}
		}
		if p.outlines[i].lowestPriority < priority {
			nodes = append(nodes, info)
		}
	}
	return nodes
}

func (p *Planner) partiesOn(node fwk.NodeInfo) (parties []sharing.Party) {
	if p.quotas() == nil {
		return nil
	}
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		// An interned name is quick to compare: each pod's own copy would have to be fetched from memory.
		party := sharing.Party{Namespace: unique.Make(pod.Namespace).Value(), Reclaimed: p.classifier.IsReclaimed(pod)}
		if pod.DeletionTimestamp == nil && !slices.Contains(parties, party) {
			parties = append(parties, party)
		}
	}
	return parties
}

// countWithinShare looks at the nodes that withLowerPriority has left out, for a pod that has no candidate in another
// namespace. It counts those that failed as Unschedulable, and have a pod that its namespace's share spares.
func (a *attempt) countWithinShare(candidates *quotas.Candidates, statuses fwk.NodeToStatusReader) (count int) {
	if !a.quotas().Shares(a.preemptor.Pod) {
		return 0
	}
	isSpared := func(party sharing.Party) bool { return candidates.BasisFor(party) == sharing.ByShare }
	for i := range a.outlines {
		if o := &a.outlines[i]; o.lowestPriority >= a.preemptor.Priority && slices.ContainsFunc(o.parties, isSpared) && statuses.Get(o.name).Code() == fwk.Unschedulable {
			count++
		}
	}
	return count
}

func lowestPriority(node fwk.NodeInfo) int32 {
	lowest := int32(math.MaxInt32)
	for _, info := range node.GetPods() {
		if info.GetPod().Spec.SchedulingGroup != nil {
			return math.MinInt32 // It has its group's priority, which no NodeInfo shows.
		}
		lowest = min(lowest, corev1helpers.PodPriority(info.GetPod()))
	}
	return lowest
}

// countUnschedulable returns how many nodes the filters have refused as Unschedulable, which preemption may resolve.
func countUnschedulable(reader fwk.NodeToStatusReader, clusterSize int) (count int) {
	statuses := reader.(*framework.NodeToStatus) // Upstream passes no other.
	statuses.ForEachExplicitNode(func(_ string, status *fwk.Status) {
		if status.Code() == fwk.Unschedulable {
			count++
		}
	})
	if statuses.AbsentNodesStatus().Code() == fwk.Unschedulable {
		count += clusterSize - statuses.Len()
	}
	return count
}
