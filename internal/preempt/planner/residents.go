package planner

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/gang"
	"github.com/ebb-scheduler/ebb/internal/nodememo"
	"github.com/ebb-scheduler/ebb/internal/preempt"
	"github.com/ebb-scheduler/ebb/internal/preempt/budget"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// A census is what the search needs of a node's pods and can derive from its
// NodeInfo alone. It is immutable, and remembered until the node changes.
type census struct {
	residents []*preempt.Resident // least important first
	used      preempt.Amounts
	hasGroups bool
}

type censusMemo = nodememo.Memo[*budget.Selectors, *census]

// memoLifetime limits how long a census keeps old versions of pods in memory,
// which would otherwise be until the next preemption looks at their node.
const memoLifetime = 2 * time.Minute

func (p *Planner) currentMemo() *censusMemo {
	memo := p.memo.Load()
	if memo == nil {
		memo = &censusMemo{}
		p.memo.Store(memo)
		p.clock.AfterFunc(memoLifetime, func() { p.memo.Store(nil) })
	}
	return memo
}

func (a *attempt) census(info fwk.NodeInfo) *census {
	return a.censuses.Get(info, a.budgets.Selectors, func() *census {
		c := &census{}
		for _, pod := range info.GetPods() {
			r := a.resident(pod)
			c.residents = append(c.residents, r)
			c.hasGroups = c.hasGroups || a.groups != nil && r.Spec.SchedulingGroup != nil
			for _, request := range r.Requests {
				c.used.Add(request.Resource, request.Value)
			}
		}
		slices.SortFunc(c.residents, preempt.CompareImportance)
		return c
	})
}

// residents brings a census up to date with what no NodeInfo shows: victims
// chosen a moment ago, and pod groups.
func (a *attempt) residents(ctx context.Context, info fwk.NodeInfo, c *census) ([]*preempt.Resident, error) {
	if !c.hasGroups && !a.tracker.HasDepartures(info.Node().Name) {
		return c.residents, nil
	}
	residents := slices.Clone(c.residents)
	for i, r := range residents {
		switch {
		case c.hasGroups && r.Spec.SchedulingGroup != nil:
			member, err := a.member(ctx, info, r.Pod.Pod)
			if err != nil {
				return nil, err
			}
			residents[i] = member
		case !r.Terminating && a.tracker.Leaving(r.Pod.Pod):
			leaving := *r
			leaving.Terminating = true
			residents[i] = &leaving
		}
	}
	slices.SortFunc(residents, preempt.CompareImportance)
	return residents, nil
}

func (a *attempt) resident(info fwk.PodInfo) *preempt.Resident {
	pod := info.GetPod()
	key, _ := gang.KeyOf(pod)
	return &preempt.Resident{
		Gang:        key,
		Pod:         a.describe(pod),
		Terminating: pod.DeletionTimestamp != nil,
		Requests:    requestsOf(info),
		Budgets:     a.budgets.Selectors.Matching(pod),
	}
}

func (p *Planner) describe(pod *v1.Pod) victims.Pod {
	return victims.Pod{
		Pod:       pod,
		Priority:  corev1helpers.PodPriority(pod),
		Reclaimed: p.classifier.BoundLevel(pod) == qos.Reclaimed,
		Start:     preempt.StartOf(pod),
	}
}
