package planner

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

// nominees are the pods that are nominated to nodes, as one plan sees them.
type nominees struct {
	handle fwk.Handle
	// gang is set in a plan for one, which replaces the nominations of its members.
	gang   gang.Key
	ignore bool
	// byNode saves copying them from the queue again. It is nil for a lone pod, whose plan asks once about each node.
	byNode map[string][]fwk.PodInfo
}

// ahead returns those on a node that the pod must leave room for.
func (n *nominees) ahead(pod *v1.Pod, node string) (ahead []fwk.PodInfo) {
	if n.ignore {
		return nil
	}
	others, known := n.byNode[node]
	if !known {
		others = slices.DeleteFunc(n.handle.NominatedPodsForNode(node), func(info fwk.PodInfo) bool {
			key, isMember := gang.KeyOf(info.GetPod())
			return isMember && key == n.gang
		})
		if n.byNode != nil {
			n.byNode[node] = others
		}
	}
	for _, info := range others {
		if other := info.GetPod(); corev1helpers.PodPriority(other) >= corev1helpers.PodPriority(pod) && other.UID != pod.UID {
			ahead = append(ahead, info)
		}
	}
	return ahead
}

// filter runs a profile's filters as upstream does: both with the nominees and without.
func (n *nominees) filter(ctx context.Context, handle fwk.Handle, state fwk.CycleState, pod *v1.Pod, info fwk.NodeInfo) *fwk.Status {
	if n.gang == (gang.Key{}) {
		return handle.RunFilterPluginsWithNominatedPods(ctx, state, pod, info)
	}
	if ahead := n.ahead(pod, info.Node().Name); len(ahead) > 0 {
		scratch, crowded := state.Clone(), info.Snapshot()
		for _, nominee := range ahead {
			crowded.AddPodInfo(nominee)
			if status := handle.RunPreFilterExtensionAddPod(ctx, scratch, pod, nominee, crowded); !status.IsSuccess() {
				return fwk.AsStatus(status.AsError())
			}
		}
		if status := handle.RunFilterPlugins(ctx, scratch, pod, crowded); !status.IsSuccess() {
			return status
		}
	}
	return handle.RunFilterPlugins(ctx, state, pod, info)
}
