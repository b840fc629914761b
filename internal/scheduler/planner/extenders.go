package planner

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
)

// extenders returns those that have a say in this pod's victims.
func (a *attempt) extenders() []fwk.Extender {
	var interested []fwk.Extender
	for _, e := range a.handle.Extenders() {
		if e.SupportsPreemption() && e.IsInterested(a.preemptor.Pod) {
			interested = append(interested, e)
		}
	}
	return interested
}

// consult lets each extender in turn drop nodes and change their victims, and
// updates the outcomes to match. What an extender adds is checked like any victim.
func (a *attempt) consult(ctx context.Context, extenders []fwk.Extender, search *preempt.Search, outcomes []*preempt.Outcome) error {
	proposals := map[string]*extenderv1.Victims{}
	for _, o := range outcomes {
		if len(o.Victims) > 0 {
			proposals[o.Node.Name] = proposalOf(o)
		}
	}
	for _, e := range extenders {
		if len(proposals) == 0 {
			break
		}
		revised, err := e.ProcessPreemption(a.preemptor.Pod, proposals, a.nodes)
		switch {
		case err == nil:
			proposals = revised
		case e.IsIgnorable():
			klog.FromContext(ctx).V(2).Info("Skipped an ignorable extender that failed", "extender", e.Name(), "err", err)
		default:
			return fmt.Errorf("ask extender %s about victims: %w", e.Name(), err)
		}
	}

	for _, o := range outcomes {
		if len(o.Victims) == 0 {
			continue
		}
		if proposed := uidsOf(proposals[o.Node.Name]); !proposed.Equal(uidsOf(proposalOf(o))) {
			search.Revise(o, proposed)
		}
	}
	return nil
}

// proposalOf leaves out a group's members elsewhere: an extender's answer may
// only name pods of the node.
func proposalOf(o *preempt.Outcome) *extenderv1.Victims {
	proposal := &extenderv1.Victims{}
	for _, v := range o.Victims {
		if v.Spec.NodeName == o.Node.Name {
			proposal.Pods = append(proposal.Pods, v.Pod.Pod)
		}
		if v.Overridden != nil && len(v.Overridden.Budgets) > 0 {
			proposal.NumPDBViolations++
		}
	}
	return proposal
}

func uidsOf(proposal *extenderv1.Victims) sets.Set[types.UID] {
	uids := sets.New[types.UID]()
	if proposal != nil {
		for _, pod := range proposal.Pods {
			uids.Insert(pod.UID)
		}
	}
	return uids
}
