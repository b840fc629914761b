package planner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/pdb"
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
)

// A GangPlan is the part of a Plan that covers the rest of the preemptor's gang.
type GangPlan struct {
	Key gang.Key
	// Missing is how many members must yet be placed, the preemptor included.
	Missing int
	// Awaiting is true while the victims of an earlier plan are still there.
	// Node is then where that plan put the preemptor, if anywhere.
	Awaiting bool
	Node     string
	// Siblings are the other members of a complete plan.
	Siblings []Placement
	// Blocked is the last member that had no place in a plan that is not complete.
	// The Plan's Outcomes are that member's.
	Blocked *v1.Pod
	// Planned is how many members had one.
	Planned int
}

// A Placement is a member's node, and the victims that make room for it, if it needs any.
type Placement struct {
	Pod     *v1.Pod
	Node    string
	Victims []preempt.Victim
}

// victimGang finds a gang's members in the snapshot. Without a valid PodGroup it has none.
func (a *attempt) victimGang(ctx context.Context, key gang.Key) *preempt.Gang {
	status, g := a.gangs().Status(key), &preempt.Gang{}
	if !status.Valid() {
		return g
	}
	placed := a.gangs().Placed(key)
	// Only the first look counts: later, a gang's plan takes its victims out of the snapshot.
	if _, met := a.surpluses[key]; !met {
		status.Placed -= a.unseen(placed)
		a.surpluses[key] = status.Surplus()
	}
	for _, node := range slices.Compact(slices.Sorted(maps.Values(placed))) {
		info, err := a.nodes.Get(node)
		if err != nil {
			continue // The node is gone, and its pods with it.
		}
		podInfos, _ := a.podInfos(ctx, info, a.nodePods(info)) // The search reports a node that cannot be read.
		for _, r := range podInfos {
			if !r.Terminating && placed[r.UID] == node {
				g.Members = append(g.Members, r)
			}
		}
	}
	slices.SortFunc(g.Members, preempt.CompareImportance)
	g.Surplus = max(0, len(g.Members)-status.Group.Need())
	return g
}

// unseen counts the members that the gang manager has on a node, and the snapshot has yet to show there.
func (a *attempt) unseen(placed map[types.UID]string) (count int) {
	for uid, node := range placed {
		isMember := func(pod fwk.PodInfo) bool { return pod.GetPod().UID == uid }
		if info, err := a.nodes.Get(node); err == nil && !slices.ContainsFunc(info.GetPods(), isMember) {
			count++
		}
	}
	return count
}

// gangOf returns nil if the pod preempts for itself alone. Otherwise it also
// reports whether the gang may plan now.
func (a *attempt) gangOf(pod *v1.Pod) (g *GangPlan, mayPlan bool) {
	key, isMember := gang.KeyOf(pod)
	if !isMember || a.gangs() == nil || pod.Spec.NodeName != "" {
		return nil, true
	}
	status, g := a.gangs().Status(key), &GangPlan{Key: key}
	if status.Valid() {
		if g.Missing = status.Missing(); g.Missing == 0 {
			return nil, true
		}
	}
	g.Node, g.Awaiting = a.gangs().AwaitingVictims(pod, a.nodes, a.tracker.IsBeingEvicted)
	return g, status.BlockedReason == "" && !g.Awaiting
}

// completeGang extends the preemptor's plan to enough of its siblings, or voids it.
// A preemptor with no place needs no more: its siblings plan in their own turns.
func (a *attempt) completeGang(ctx context.Context, plan *Plan) (err error) {
	g := plan.Gang
	if plan.Best == nil {
		g.Blocked = a.preemptor.Pod
		return nil
	}
	siblings := slices.DeleteFunc(a.gangs().Pending(g.Key), func(pod *v1.Pod) bool {
		// Another profile's filters are not to be had here.
		return pod.UID == a.preemptor.UID || pod.Spec.SchedulerName != a.preemptor.Spec.SchedulerName
	})
	if g.Planned = 1; g.Missing > 1 && 1+len(siblings) >= g.Missing {
		snapshot := a.handle.MutableSnapshotSharedLister()
		if err := snapshot.StartMutations(); err != nil {
			return fmt.Errorf("copy the snapshot: %w", err)
		}
		if err := errors.Join(a.planSiblings(ctx, plan, siblings), snapshot.EndMutations()); err != nil {
			return err
		}
	}
	if g.Planned < g.Missing {
		plan.Best, g.Siblings = nil, nil
	} else {
		g.Blocked = nil
	}
	return nil
}

// planSiblings works on the mutable snapshot, where each sibling sees the
// placements, victims and use of budgets before it.
func (a *attempt) planSiblings(ctx context.Context, plan *Plan, siblings []*v1.Pod) error {
	g, last := plan.Gang, Placement{a.preemptor.Pod, plan.Best.Node.Name, plan.Best.Victims}
	budgets, err := a.apply(ctx, last, a.budgets)
	if err != nil {
		return err
	}
	for i, sibling := range siblings {
		if g.Planned == g.Missing || g.Planned+len(siblings)-i < g.Missing {
			break
		}
		if g.Blocked != nil && alike(sibling, g.Blocked) {
			continue
		}
		placement, tried, err := a.on(framework.NewCycleState(), sibling, budgets).place(ctx, plan, last.Node)
		if err != nil {
			return fmt.Errorf("plan for member %s: %w", klog.KObj(sibling), err)
		}
		if placement.Node == "" {
			g.Blocked, plan.Outcomes = sibling, tried
			continue
		}
		if budgets, err = a.apply(ctx, placement, budgets); err != nil {
			return err
		}
		g.Planned++
		g.Siblings, last = append(g.Siblings, placement), placement
	}
	return nil
}

// place finds a sibling a node where it fits, else its best node to preempt on.
// It looks from the last one's node on, so that filling a cluster is one pass over it.
func (a *attempt) place(ctx context.Context, plan *Plan, from string) (_ Placement, tried []*preempt.Outcome, _ error) {
	pod := a.preemptor.Pod
	all, err := a.nodes.List()
	if err != nil {
		return Placement{}, nil, err
	}
	allowed, status, _ := a.handle.(framework.Framework).RunPreFilterPlugins(ctx, a.state, pod)
	if !status.IsSuccess() && !status.IsRejected() {
		return Placement{}, nil, status.AsError()
	}
	statuses := framework.NewDefaultNodeToStatus()
	if status.IsRejected() {
		statuses.SetAbsentNodesStatus(status)
	}
	start := max(0, slices.IndexFunc(all, func(info fwk.NodeInfo) bool { return info.Node().Name == from }))
	for i := 0; i < len(all) && status.IsSuccess(); i++ {
		info := all[(start+i)%len(all)]
		if name := info.Node().Name; allowed.AllNodes() || allowed.NodeNames.Has(name) {
			switch result := a.filter(ctx, a.state, info); {
			case result.IsSuccess():
				return Placement{Pod: pod, Node: name}, nil, nil
			case result.IsRejected():
				statuses.Set(name, result)
			default:
				return Placement{}, nil, result.AsError()
			}
		}
	}
	if a.neverPreempts() != "" {
		return Placement{}, nil, nil
	}

	own := &Plan{Classes: plan.Classes}
	err = a.search(ctx, all, statuses, own)
	plan.Invalid = append(plan.Invalid, own.Invalid...)
	if own.Best == nil {
		return Placement{}, own.Outcomes, err
	}
	return Placement{pod, own.Best.Node.Name, own.Best.Victims}, nil, nil
}

// apply carries a placement out on the snapshot, and returns the budgets that it leaves.
func (a *attempt) apply(ctx context.Context, p Placement, budgets *pdb.View) (*pdb.View, error) {
	snapshot := a.handle.MutableSnapshotSharedLister()
	var charged []pdb.Key
	for _, v := range p.Victims {
		charged = append(charged, v.ChargedBudgets...)
		if err := snapshot.RemovePod(klog.FromContext(ctx), v.Pod.Pod, v.Spec.NodeName); err != nil {
			return nil, err
		}
	}
	assumed := *p.Pod
	assumed.Spec.NodeName = p.Node
	info, _ := framework.NewPodInfo(&assumed) // Like the queue, it makes do without an affinity term that does not parse.
	return budgets.WithDisruptions(charged), snapshot.AddPod(info, p.Node)
}

// alike reports whether two members would be turned away by the same nodes, as far
// as is quick to tell. A wrong yes only leaves the member to plan in its own turn.
func alike(a, b *v1.Pod) bool {
	same := equality.Semantic.DeepEqual
	hasClaim := func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil }
	return same(a.Spec.Priority, b.Spec.Priority) && same(a.Spec.NodeSelector, b.Spec.NodeSelector) &&
		same(a.Spec.Affinity, b.Spec.Affinity) && same(a.Spec.Tolerations, b.Spec.Tolerations) && !slices.ContainsFunc(a.Spec.Volumes, hasClaim) &&
		slices.EqualFunc(a.Spec.Containers, b.Spec.Containers, func(a, b v1.Container) bool { return same(a.Resources, b.Resources) && same(a.Ports, b.Ports) })
}
