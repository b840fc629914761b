package planner

import (
	"math"
	"slices"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// A floor is the lowest priority in one generation of a NodeInfo.
type floor struct {
	generation int64
	priority   int32
}

// withLowerPriority returns the nodes that have a pod below that priority. For a backlog that is usually none, so
// this is most of what a refusal costs: floors go by position, to spare a lookup by name for each node.
func (p *Planner) withLowerPriority(all []fwk.NodeInfo, priority int32) (nodes []fwk.NodeInfo) {
	p.floors = slices.Grow(p.floors[:0], len(all))[:len(all)]
	for i, info := range all {
		if generation := info.GetGeneration(); p.floors[i].generation != generation {
			p.floors[i] = floor{generation, lowestPriority(info)}
		}
		if p.floors[i].priority < priority {
			nodes = append(nodes, info)
		}
	}
	return nodes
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

// countUnschedulable returns how many nodes the filters have refused in a way that victims might mend.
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
