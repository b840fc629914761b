// Package coscheduling is the Coscheduling plugin. It plans the members of a
// PodGroup together, and binds them only once enough of them have a node each.
package coscheduling

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"

	"github.com/ebb-scheduler/ebb/apis/config/validation"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	_ "github.com/ebb-scheduler/ebb/internal/scheduler/hooks" // Migrates old config files under upstream's command too.
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/gangs"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/quotas"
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
	quotas   func() *quotas.Ledger // nil without CapacityScheduling
	releaser *releaser             // nil if bound members always stay
}

var (
	_ fwk.PreEnqueuePlugin    = &plugin{}
	_ fwk.QueueSortPlugin     = &plugin{}
	_ fwk.PreFilterPlugin     = &plugin{}
	_ fwk.FilterPlugin        = &plugin{}
	_ fwk.PostFilterPlugin    = &plugin{}
	_ fwk.ReservePlugin       = &plugin{}
	_ fwk.PermitPlugin        = &plugin{}
	_ fwk.EnqueueExtensions   = &plugin{}
	_ fwk.SignPlugin          = &plugin{}
	_ usage.PreFilterFinisher = &plugin{}
)

// New builds the plugin, for app.WithPlugin.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, err := config.Args(object, validation.ValidateCoschedulingArgs)
	if err != nil {
		return nil, err
	}
	shared := state.For(handle)
	var dialects []gang.Dialect
	for _, name := range args.ExtraPodGroups {
		// With that gate, upstream's own code starts its groups.
		if dialect := gang.Dialect(name); dialect != gang.Native || !utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload) {
			dialects = append(dialects, dialect)
		}
	}
	gangs, err := shared.Gangs(ctx, dialects...)
	if err != nil {
		return nil, err
	}
	pl := &plugin{
		handle: handle, shared: shared, gangs: gangs, quotas: shared.QuotasIfAny, releaser: newReleaser(ctx, handle, seconds(args.PartialGangTimeoutSeconds)),
		policy: gang.Policy{Wait: seconds(args.PermitWaitingTimeSeconds), MinBackoff: seconds(args.PodGroupBackoffSeconds), ReserveAfter: seconds(args.ReserveAfterSeconds)},
	}
	shared.Register(pl)
	return pl, nil
}

func seconds(n int64) time.Duration { return time.Duration(min(n, maxSeconds)) * time.Second }

func (*plugin) Name() string { return Name }

// gangToJoin returns the gang in which the pod needs a place. A running member
// that comes back to be resized has one, and must neither wait for its gang nor fail it.
func (pl *plugin) gangToJoin(pod *v1.Pod) (key gang.Key, isMember bool) {
	key, isMember = pl.gangs.KeyOf(pod)
	return key, isMember && !resourcehelper.IsPodResizeDeferred(pod)
}

// joins is false for a lone pod, and in the trial cycles of a plan.
func (pl *plugin) joins(state fwk.CycleState, pod *v1.Pod) bool {
	_, isMember := pl.gangToJoin(pod)
	return isMember && !usage.IsTrial(state)
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// SignPod keeps upstream from offering a member the next best node of the pod before it, in place of the planned one.
func (pl *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	if _, isMember := pl.gangToJoin(pod); isMember {
		return nil, fwk.NewStatus(fwk.Unschedulable, "the members of a gang are planned together")
	}
	return nil, nil
}

func (pl *plugin) Reserve(_ context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if !pl.joins(state, pod) {
		return nil
	}
	info, err := pl.handle.SnapshotSharedLister().NodeInfos().Get(node)
	if err != nil {
		return fwk.AsStatus(err)
	}
	if refusal := pl.gangs.Reserve(pod, usage.RoomFor(pod, info), pl.policy); refusal != "" {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, refusal)
	}
	return nil
}

func (pl *plugin) Unreserve(_ context.Context, state fwk.CycleState, pod *v1.Pod, node string) {
	if pl.joins(state, pod) {
		pl.gangs.Unreserve(pod, node)
	}
}

// Permit has members wait until enough have a node.
func (pl *plugin) Permit(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ string) (*fwk.Status, time.Duration) {
	if !pl.joins(state, pod) {
		return nil, 0
	}
	switch timeout, rejection := pl.gangs.Permit(pod, pl.handle.SnapshotSharedLister().NodeInfos()); {
	case rejection != "":
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, rejection), 0
	case timeout > 0:
		return fwk.NewStatus(fwk.Wait), timeout + permitMargin
	default:
		return nil, 0
	}
}
