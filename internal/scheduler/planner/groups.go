package planner

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"

	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
)

// groupedPods are the members of native pod groups that an attempt has met, so
// that a group is resolved once and not on each of its nodes.
type groupedPods map[types.UID]*preempt.PodInfo

// member returns a pod of a native group with its group's priority, and bound
// to the others if the group's disruption mode is "all".
func (a *attempt) member(ctx context.Context, info fwk.NodeInfo, pod *v1.Pod) (*preempt.PodInfo, error) {
	if a.grouped[pod.UID] == nil {
		units, err := a.groups.GetVictimsOnNode(ctx, info)
		if err != nil {
			return nil, fmt.Errorf("find the group of pod %s: %w", klog.KObj(pod), err)
		}
		for _, unit := range units {
			if a.grouped[unit.Pods()[0].GetPod().UID] == nil {
				a.addGroup(unit)
			}
		}
	}
	if member := a.grouped[pod.UID]; member != nil {
		return member, nil
	}
	return nil, fmt.Errorf("pod %s is missing from its group", klog.KObj(pod))
}

func (a *attempt) addGroup(unit preemption.Victim) {
	group := &preempt.Group{}
	for _, pod := range unit.Pods() {
		r := a.podInfo(pod)
		r.Priority = unit.Priority()
		r.Terminating = r.Terminating || a.tracker.IsBeingEvicted(r.Pod.Pod)
		if !r.Terminating {
			r.Group, group.Members = group, append(group.Members, r)
		}
		a.grouped[r.UID] = r
	}
	slices.SortFunc(group.Members, preempt.CompareImportance)
}
