// Package coscheduling is the Coscheduling plugin. It binds the members of a
// scheduling.x-k8s.io PodGroup only once enough of them have a node each.
package coscheduling

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/apis/config/validation"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	_ "github.com/ebb-scheduler/ebb/internal/scheduler/hooks" // Migrates old config files under upstream's command too.
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/gangs"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// Name is the plugin's name in a profile.
const Name = profile.Coscheduling

const (
	// permitMargin lets the gang manager's timer, which rejects a gang as one, run out before the scheduler's.
	permitMargin = 10 * time.Second
	// maxSeconds is a century, which leaves a Duration room for jitter.
	maxSeconds = 100 * 365 * 24 * 60 * 60
)

type plugin struct {
	handle   fwk.Handle
	shared   *state.State
	policy   gang.Policy
	gangs    *gangs.Manager
	capacity *capacity
	releaser *releaser // nil if bound members always stay
}

var (
	_ fwk.PreEnqueuePlugin  = &plugin{}
	_ fwk.QueueSortPlugin   = &plugin{}
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.PostFilterPlugin  = &plugin{}
	_ fwk.ReservePlugin     = &plugin{}
	_ fwk.PermitPlugin      = &plugin{}
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.SignPlugin        = &plugin{}
)

// New builds the plugin, for app.WithPlugin.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, err := config.Args(object, validation.ValidateCoschedulingArgs)
	if err != nil {
		return nil, err
	}
	shared := state.For(handle)
	gangs, err := shared.Gangs(ctx)
	if err != nil {
		return nil, err
	}
	releaser := newReleaser(ctx, handle, time.Duration(min(args.PartialGangTimeoutSeconds, maxSeconds))*time.Second)
	return &plugin{handle: handle, shared: shared, capacity: newCapacity(ctx, handle), gangs: gangs, releaser: releaser, policy: gang.Policy{
		Wait:          time.Duration(min(args.PermitWaitingTimeSeconds, maxSeconds)) * time.Second,
		MinBackoff:    time.Duration(min(args.PodGroupBackoffSeconds, maxSeconds)) * time.Second,
		RejectPercent: int(args.PodGroupRejectPercentage),
	}}, nil
}

func (*plugin) Name() string { return Name }

// gangToJoin returns the gang in which the pod needs a place. A running member
// that comes back to be resized has one, and must neither wait for its gang nor fail it.
func gangToJoin(pod *v1.Pod) (key gang.Key, isMember bool) {
	key, isMember = gang.KeyOf(pod)
	return key, isMember && !resourcehelper.IsPodResizeDeferred(pod)
}

// blockedReason returns why the pod's gang may not take nodes in this cycle, or "".
func (pl *plugin) blockedReason(state fwk.CycleState, pod *v1.Pod, key gang.Key) string {
	return *usage.OncePerCycle(state, Name, func() string {
		s := pl.gangs.Status(key)
		// Once a member waits the gang has been admitted, and its filters will tell.
		if s.BlockedReason != "" || s.Met() || s.Waiting > 0 || len(s.Group.Spec.MinResources) == 0 {
			return s.BlockedReason
		}
		nodes, _ := pl.handle.SnapshotSharedLister().NodeInfos().List() // A snapshot never fails to list.
		if shortfall := pl.capacity.shortfall(s.Group, pod, nodes); shortfall != "" {
			return fmt.Sprintf("PodGroup %s has minResources beyond what the cluster can give: %s", key.Name, shortfall)
		}
		return ""
	})
}

// PreFilter turns away the members of a gang that cannot start, before they take or preempt anything.
func (pl *plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if key, isMember := gangToJoin(pod); isMember {
		if reason := pl.blockedReason(state, pod, key); reason != "" {
			return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason)
		}
	}
	return nil, fwk.NewStatus(fwk.Skip)
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// SignPod adds nothing: the plugin never tells one node from another.
func (*plugin) SignPod(context.Context, *v1.Pod) ([]fwk.SignFragment, *fwk.Status) { return nil, nil }

// PostFilter makes a gang give up its nodes if a member has found none, even by preemption.
func (pl *plugin) PostFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	noNomination, unchanged := framework.NewPostFilterResultWithNominatedNode(""), fwk.NewStatus(fwk.Unschedulable)
	key, isMember := gangToJoin(pod)
	if isMember && pl.releaser != nil {
		pl.gangs.WatchPartial(pod, pl.releaser.after, pl.releaser.release)
	}
	switch {
	case !isMember:
		return nil, unchanged
	case pl.blockedReason(state, pod, key) != "":
		return noNomination, unchanged
	case pl.gangs.Status(key).AwaitingVictims || pl.awaitsOwnVictim(pod):
		return nil, unchanged
	case pl.gangs.Fail(pod, pl.policy, func() string { return pl.summarize(statuses) }):
		return noNomination, fwk.NewStatus(fwk.Unschedulable, fmt.Sprintf("PodGroup %s cannot start whole, and is backing off", key.Name))
	default:
		return nil, unchanged
	}
}

// awaitsOwnVictim knows of preemptions that the gang manager does not: those of
// DefaultPreemption, and those from before a restart.
func (pl *plugin) awaitsOwnVictim(pod *v1.Pod) bool {
	node, err := pl.handle.SnapshotSharedLister().NodeInfos().Get(pod.Status.NominatedNodeName)
	return err == nil && slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool {
		other := info.GetPod()
		_, disrupted := podutil.GetPodCondition(&other.Status, v1.DisruptionTarget)
		return other.DeletionTimestamp != nil && disrupted != nil && corev1helpers.PodPriority(other) < corev1helpers.PodPriority(pod)
	})
}

// summarize words why a member found no node, for its siblings' messages.
func (pl *plugin) summarize(statuses fwk.NodeToStatusReader) string {
	nodes, _ := pl.handle.SnapshotSharedLister().NodeInfos().List() // A snapshot never fails to list.
	all, ok := statuses.(*framework.NodeToStatus)
	if !ok {
		return "no node fits"
	}
	return strings.TrimSuffix((&framework.FitError{NumAllNodes: len(nodes), Diagnosis: framework.Diagnosis{NodeToStatus: all}}).Error(), ".")
}

func (pl *plugin) Reserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if _, isMember := gangToJoin(pod); isMember && !pl.gangs.Reserve(pod, node, pl.policy) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "the pod has been deleted or has left its PodGroup")
	}
	return nil
}

func (pl *plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	if _, isMember := gangToJoin(pod); isMember {
		pl.gangs.Unreserve(pod)
	}
}

// Permit has members wait until enough have a node.
func (pl *plugin) Permit(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) (*fwk.Status, time.Duration) {
	if _, isMember := gangToJoin(pod); !isMember {
		return nil, 0
	}
	switch timeout, rejection := pl.gangs.Permit(pod); {
	case rejection != "":
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, rejection), 0
	case timeout > 0:
		return fwk.NewStatus(fwk.Wait), timeout + permitMargin
	default:
		return nil, 0
	}
}
