package coscheduling

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/internal/scheduler/planner"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/gangs"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// preemptor is QoSAwarePreemption.
type preemptor interface {
	Planner() *planner.Planner
	Policy() *preempt.Policy
}

// PreFilter keeps a member to the node that its gang's plan has for it, and makes that plan if there is none.
// It turns away the members of a gang that cannot start, before they take anything.
func (pl *plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if !pl.joins(state, pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	switch turn := usage.OncePerCycle(state, Name, func() gangs.Turn { return pl.turn(ctx, state, pod) }); {
	case turn.Refusal != "" && pl.holdsDevices(pod):
		return nil, nil // DynamicResources frees a claim only after its own Filter has refused a node.
	case turn.Refusal != "":
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, turn.Refusal)
	case turn.Node != "":
		return &fwk.PreFilterResult{NodeNames: sets.New(turn.Node)}, nil
	default:
		return nil, fwk.NewStatus(fwk.Skip)
	}
}

// Filter is needed as upstream tries a pod's nominated node whatever PreFilter says, and that may be of an earlier plan.
func (pl *plugin) Filter(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	switch turn, _ := usage.Noted[gangs.Turn](state, Name); {
	case turn.Refusal != "":
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, turn.Refusal)
	case turn.Node != "" && turn.Node != node.Node().Name:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "node(s) are not the one in the gang's plan")
	default:
		return nil
	}
}

// holdsDevices is true of a member whose binding failed after its claims were allocated. They tie every plan to that node.
func (pl *plugin) holdsDevices(pod *v1.Pod) bool {
	return pl.shared.Enabled().Runs(Name, profile.Filter) && slices.ContainsFunc(pod.Spec.ResourceClaims, func(ref v1.PodResourceClaim) bool {
		name, _, err := resourceclaim.Name(pod, &ref)
		if err != nil || name == nil || pl.handle.SharedDRAManager() == nil {
			return false
		}
		claim, err := pl.handle.SharedDRAManager().ResourceClaims().Get(pod.Namespace, *name)
		return err == nil && claim.Status.Allocation != nil &&
			!slices.ContainsFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID != pod.UID })
	})
}

func (pl *plugin) turn(ctx context.Context, state fwk.CycleState, pod *v1.Pod) gangs.Turn {
	turn := pl.gangs.Turn(pod, pl.policy)
	var plan *planner.Plan
	if turn.Task != nil {
		plan, turn = pl.plan(ctx, pod, turn.Task)
	}
	if turn != (gangs.Turn{}) {
		planner.NoteGang(state, plan)
	}
	return turn
}

// plan starts the gang if it fits. If it needs victims, QoSAwarePreemption evicts them later in this cycle.
func (pl *plugin) plan(ctx context.Context, pod *v1.Pod, task *gangs.Task) (*planner.Plan, gangs.Turn) {
	began := pl.shared.Clock().Now()
	plan, err := planner.PlanGang(ctx, task, planner.GangCluster{ProfileOf: pl.profileOf, Stays: pl.stays, Now: began})
	if err != nil {
		return nil, pl.gangs.Fail(pod, task, gangs.Setback{Reason: gangs.BackingOff(task.Key, err.Error()), RetryAt: began})
	}
	victims := plan.Gang.Victims()
	if plan.Gang.Placements != nil && len(victims) == 0 {
		var steps []gangs.Step
		for _, placement := range plan.Gang.Placements {
			steps = append(steps, gangs.Step{Pod: placement.Pod.UID, Node: placement.Node})
		}
		return plan, pl.gangs.Start(pod, steps, plan.Gang.Ordered)
	}
	setback := gangs.Setback{Reason: plan.Message(), Nominees: map[types.UID]string{}, Reserves: plan.Gang.Reserved != nil, Cost: pl.shared.Clock().Since(began)}
	for _, placement := range slices.Concat(plan.Gang.Placements, plan.Gang.Paused, plan.Gang.Reserved) {
		setback.Nominees[placement.Pod.UID] = placement.Node
	}
	if len(victims) > 0 {
		setback.Victims, setback.IsLeaving = victims, pl.shared.Disruptions().IsBeingEvicted
	} else {
		setback.RetryAt = plan.RetryAt
	}
	// It needs a cycle of its own to give its devices back.
	if blocked, _ := plan.Gang.Blocked(); plan.Gang.Placements == nil && blocked != nil && blocked != pod && pl.holdsDevices(blocked) {
		defer pl.handle.Activate(klog.FromContext(ctx), map[string]*v1.Pod{blocked.Name: blocked})
	}
	return plan, pl.gangs.Fail(pod, task, setback)
}

// stays is true if another scheduler would give the pod's room away, or if the pod cannot finish until its own gang is whole again.
func (pl *plugin) stays(pod *v1.Pod) bool {
	key, isMember := pl.gangs.KeyOf(pod)
	return pl.shared.IsForeign(pod) || isMember && pl.gangs.Status(key).Broken()
}

// profileOf returns nil for a member that names no profile with this plugin.
func (pl *plugin) profileOf(member *v1.Pod) *planner.Profile {
	other, ok := state.PluginOf[*plugin](pl.shared, member.Spec.SchedulerName, Name)
	if !ok || !other.shared.Enabled().Runs(Name, profile.Permit) && other != pl {
		return nil
	}
	p := &planner.Profile{Framework: other.handle.(framework.Framework), Enabled: other.shared.Enabled()}
	if preemption, ok := state.Plugin[preemptor](other.shared, profile.Preemption); ok && p.Enabled.Runs(profile.Preemption, profile.PostFilter) {
		p.Preemptor = preemption.Planner()
	}
	return p
}

// PostFilter nominates a member that its gang holds back, and gives up a plan that has failed.
func (pl *plugin) PostFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	unchanged := fwk.NewStatus(fwk.Unschedulable)
	if !pl.joins(state, pod) {
		return nil, unchanged
	}
	if pl.releaser != nil {
		pl.gangs.WatchPartial(pod, pl.releaser.after, pl.releaser.release)
	}
	switch turn, asked := usage.Noted[gangs.Turn](state, Name); {
	case !asked: // An earlier plugin's PreFilter has refused it.
		pl.gangs.StandDown(pod)
		pl.gangs.Abandon(pod, statuses.Get("").Message())
	case turn.Refusal != "":
		return framework.NewPostFilterResultWithNominatedNode(turn.Nominee), unchanged
	case turn.Node != "" && !pl.awaitsOwnVictim(pod):
		pl.gangs.Abandon(pod, statuses.Get(turn.Node).Message())
		return framework.NewPostFilterResultWithNominatedNode(""), unchanged
	}
	return nil, unchanged
}

// FinishesPreFilter is a promise that is easy to keep, as PostFilter runs no filter.
func (*plugin) FinishesPreFilter() {}

// awaitsOwnVictim knows of the preemptions of DefaultPreemption, which the gang manager does not.
func (pl *plugin) awaitsOwnVictim(pod *v1.Pod) bool {
	node, err := pl.handle.SnapshotSharedLister().NodeInfos().Get(pod.Status.NominatedNodeName)
	return err == nil && pl.shared.Enabled().Runs(names.DefaultPreemption, profile.PostFilter) && slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool {
		other := info.GetPod()
		_, disrupted := podutil.GetPodCondition(&other.Status, v1.DisruptionTarget)
		return other.DeletionTimestamp != nil && disrupted != nil && corev1helpers.PodPriority(other) < corev1helpers.PodPriority(pod)
	})
}
