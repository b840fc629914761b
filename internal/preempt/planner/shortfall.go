package planner

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/ebb-scheduler/ebb/internal/preempt"
	"github.com/ebb-scheduler/ebb/internal/profile"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/saturate"
	"github.com/ebb-scheduler/ebb/internal/usage"
)

// node describes a node that failed the filters with this status.
func (a *attempt) node(ctx context.Context, info fwk.NodeInfo, status *fwk.Status) (*preempt.Node, error) {
	c := a.census(info)
	residents, err := a.residents(ctx, info, c)
	if err != nil {
		return nil, err
	}
	node := &preempt.Node{Name: info.Node().Name, Pods: residents}
	if len(residents) > 0 && residents[0].Priority < a.preemptor.Priority {
		node.Shortfall = a.shortfall(info, c.used, status)
	}
	return node, nil
}

// shortfall returns how much must be freed of each resource that a resource
// filter found short. Going by its reasons leaves out whatever the profile
// ignores, without knowing the profile.
func (a *attempt) shortfall(info fwk.NodeInfo, used preempt.Amounts, status *fwk.Status) preempt.Amounts {
	// A bound pod that preempts in order to grow is among the used already.
	if plugin := status.Plugin(); (plugin != names.NodeResourcesFit && plugin != profile.Fit) || a.preemptor.Spec.NodeName != "" {
		return nil
	}
	var nominated []preempt.Amounts
	for _, pod := range a.nominees(info.Node().Name) {
		nominated = append(nominated, requestsOf(pod))
	}

	var shortfall preempt.Amounts
	for _, reason := range status.Reasons() {
		resource, isShortage := preempt.ShortResource(reason)
		if !isShortage {
			continue
		}
		allocatable, known := a.allocatable(info, resource, status.Plugin())
		if !known {
			continue
		}
		wanted := saturate.Add(used.Of(resource), a.requests.Of(resource))
		for _, requests := range nominated {
			wanted = saturate.Add(wanted, requests.Of(resource))
		}
		shortfall.Add(resource, wanted-allocatable)
	}
	return shortfall
}

func (a *attempt) allocatable(info fwk.NodeInfo, resource v1.ResourceName, filter string) (amount int64, known bool) {
	switch {
	case !qos.IsReclaimedResource(resource):
		return usage.Amount(info.GetAllocatable(), resource), true
	case filter != profile.Fit:
		return 0, false // Upstream's filter counts the two names of a resource apart.
	}
	if reports, err := a.reports(); err == nil {
		if report := reports.View().Get(info.Node().Name); report != nil {
			return report.Offer.Of(resource), true
		}
	}
	return 0, false
}
