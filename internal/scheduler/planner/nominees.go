package planner

import (
	"context"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

// nominees returns the pods nominated to a node that the preemptor must leave
// room for. A gang's plan replaces the nominations of its own members.
func (a *attempt) nominees(node string) []fwk.PodInfo {
	var nominees []fwk.PodInfo
	for _, info := range a.handle.NominatedPodsForNode(node) {
		pod := info.GetPod()
		key, isMember := gang.KeyOf(pod)
		if corev1helpers.PodPriority(pod) >= a.preemptor.Priority && pod.UID != a.preemptor.UID && (!isMember || key != a.forGang) {
			nominees = append(nominees, info)
		}
	}
	return nominees
}

// filter runs the filters as upstream does: both with the nominees and without.
func (a *attempt) filter(ctx context.Context, state fwk.CycleState, info fwk.NodeInfo) *fwk.Status {
	pod := a.preemptor.Pod
	if a.forGang == (gang.Key{}) {
		return a.handle.RunFilterPluginsWithNominatedPods(ctx, state, pod, info)
	}
	if nominees := a.nominees(info.Node().Name); len(nominees) > 0 {
		scratch, crowded := state.Clone(), info.Snapshot()
		for _, nominee := range nominees {
			crowded.AddPodInfo(nominee)
			if status := a.handle.RunPreFilterExtensionAddPod(ctx, scratch, pod, nominee, crowded); !status.IsSuccess() {
				return fwk.AsStatus(status.AsError())
			}
		}
		if status := a.handle.RunFilterPlugins(ctx, scratch, pod, crowded); !status.IsSuccess() {
			return status
		}
	}
	return a.handle.RunFilterPlugins(ctx, state, pod, info)
}
