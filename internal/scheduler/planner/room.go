package planner

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// A roomMaker finds a place for a member, on one of the nodes that were tried in vain. The placement has no
// node if there is none. The outcomes then say what spared the victims, if that is known.
type roomMaker func(p *probe, member *v1.Pod, tried *cursor) (Placement, []*preempt.Outcome)

// preempting gives each member its cheapest victims. It sees those of the members before it, and their use of budgets.
func (s *gangSearch) preempting(plan *Plan) roomMaker {
	return func(p *probe, member *v1.Pod, tried *cursor) (Placement, []*preempt.Outcome) {
		if p.Preemptor == nil || ptr.Deref(member.Spec.PreemptionPolicy, "") == v1.PreemptNever {
			return Placement{}, nil
		}
		s.work += dryRunCost + len(tried.rejected)
		a := p.Preemptor.attempt(p.state, p.pod, s.budgets, plan.Surpluses)
		a.nominees = s.nominees
		own := &Plan{Classes: plan.Classes}
		candidates := a.candidates()
		plan.restrained = plan.restrained || candidates.AreRestrained()
		if err := a.search(s.ctx, tried.rejected, tried.statuses, sharesOf(candidates), own); err != nil {
			klog.FromContext(s.ctx).Error(err, "Could not search for victims", "pod", klog.KObj(member))
			s.pluginFailed = true
		}
		plan.Reclaims = plan.Reclaims || own.Reclaims
		if plan.Invalid = append(plan.Invalid, own.Invalid...); own.Best == nil {
			return Placement{}, own.Outcomes
		}
		return Placement{member, own.Best.Node.Name, own.Best.Victims}, nil
	}
}

// clearing makes room by taking off a node all the pods that may go. It prefers
// the member's nominated node, and then the nodes with the fewest such pods.
func (s *gangSearch) clearing(mayGo func(member, pod *v1.Pod) bool) roomMaker {
	leavers := func(member *v1.Pod, node fwk.NodeInfo) []fwk.PodInfo {
		return slices.DeleteFunc(slices.Clone(node.GetPods()), func(info fwk.PodInfo) bool {
			key, _ := gang.KeyOf(info.GetPod())
			return key == s.task.Key || !mayGo(member, info.GetPod())
		})
	}
	counts := map[fwk.NodeInfo]int{}
	for _, node := range s.nodes {
		counts[node] = len(leavers(s.task.Pending[0], node))
	}
	nodes := slices.SortedStableFunc(slices.Values(s.nodes), func(a, b fwk.NodeInfo) int { return cmp.Compare(counts[a], counts[b]) })
	next := 0
	return func(p *probe, member *v1.Pod, tried *cursor) (placement Placement, _ []*preempt.Outcome) {
		try := func(node fwk.NodeInfo) bool {
			if s.work++; tried.statuses.Get(node.Node().Name).Code() == fwk.Unschedulable {
				placement = p.without(leavers(member, node), node)
			}
			placement.Pod = member
			return placement.Node != ""
		}
		if node, err := s.snapshot.NodeInfos().Get(s.task.Nominees[member.UID]); err == nil && try(node) {
			return placement, nil
		}
		for range nodes {
			node := nodes[next]
			if next = (next + 1) % len(nodes); try(node) {
				break
			}
		}
		return placement, nil
	}
}

// without returns a placement with these victims, or the zero value if the member would not fit even so.
func (p *probe) without(pods []fwk.PodInfo, node fwk.NodeInfo) Placement {
	if len(pods) == 0 {
		return Placement{}
	}
	p.work += dryRunCost
	state, emptied, placement := p.state.Clone(), node.Snapshot(), Placement{Node: node.Node().Name}
	for _, info := range pods {
		if emptied.RemovePod(klog.FromContext(p.ctx), info.GetPod()) != nil || !p.Framework.RunPreFilterExtensionRemovePod(p.ctx, state, p.pod, info, emptied).IsSuccess() {
			return Placement{}
		}
		placement.Victims = append(placement.Victims, preempt.Victim{PodInfo: &preempt.PodInfo{Pod: victims.Pod{Pod: info.GetPod()}}})
	}
	if !p.filterWith(state, emptied).IsSuccess() {
		return Placement{}
	}
	return placement
}
