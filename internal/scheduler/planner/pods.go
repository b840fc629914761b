package planner

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// A nodePods is what the search needs of a node's pods and can derive from its
// NodeInfo alone. It is immutable, and remembered until the node changes.
type nodePods struct {
	podInfos  []*preempt.PodInfo // least important first
	used      resources.List
	hasGroups bool
}

func (a *attempt) nodePods(info fwk.NodeInfo) *nodePods {
	return a.podsByNode.Get(info, a.budgets.Selectors, func() *nodePods {
		c := &nodePods{}
		for _, pod := range info.GetPods() {
			r := a.podInfo(pod)
			c.podInfos = append(c.podInfos, r)
			c.hasGroups = c.hasGroups || a.groups != nil && r.Spec.SchedulingGroup != nil
			c.used.AddAll(r.Requests)
		}
		slices.SortFunc(c.podInfos, preempt.CompareImportance)
		return c
	})
}

// podInfos brings a nodePods up to date with what no NodeInfo shows: victims
// chosen a moment ago, and pod groups.
func (a *attempt) podInfos(ctx context.Context, info fwk.NodeInfo, c *nodePods) ([]*preempt.PodInfo, error) {
	if !c.hasGroups && !a.tracker.HasPendingEvictions(info.Node().Name) {
		return c.podInfos, nil
	}
	podInfos := slices.Clone(c.podInfos)
	for i, r := range podInfos {
		switch {
		case c.hasGroups && r.Spec.SchedulingGroup != nil:
			member, err := a.member(ctx, info, r.Pod.Pod)
			if err != nil {
				return nil, err
			}
			podInfos[i] = member
		case !r.Terminating && a.tracker.IsBeingEvicted(r.Pod.Pod):
			leaving := *r
			leaving.Terminating = true
			podInfos[i] = &leaving
		}
	}
	slices.SortFunc(podInfos, preempt.CompareImportance)
	return podInfos, nil
}

func (a *attempt) podInfo(info fwk.PodInfo) *preempt.PodInfo {
	pod := info.GetPod()
	key, _ := gang.KeyOf(pod)
	return &preempt.PodInfo{
		Gang:        key,
		Pod:         a.describe(pod),
		Terminating: pod.DeletionTimestamp != nil,
		Requests:    usage.RequestList(info),
		Budgets:     a.budgets.Selectors.Matching(pod),
	}
}

func (p *Planner) describe(pod *v1.Pod) victims.Pod {
	return victims.Pod{
		Pod:       pod,
		Priority:  corev1helpers.PodPriority(pod),
		Reclaimed: p.classifier.IsReclaimed(pod),
		Start:     preempt.StartOf(pod),
	}
}
