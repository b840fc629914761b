// Package preemption is the QoSAwarePreemption plugin. It replaces
// DefaultPreemption with one that asks checkers about each victim, takes the
// best victims in the whole cluster, and keeps within PodDisruptionBudgets.
package preemption

import (
	"cmp"
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/ebb-scheduler/ebb/apis/config/validation"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	_ "github.com/ebb-scheduler/ebb/internal/scheduler/hooks" // Migrates old config files under upstream's command too.
	"github.com/ebb-scheduler/ebb/internal/scheduler/planner"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// Name is the plugin's name in a profile.
const Name = profile.Preemption

type plugin struct {
	handle   fwk.Handle
	disabled bool
	pods     corelisters.PodLister
	shared   *state.State
	policy   *preempt.Policy
	planner  *planner.Planner
	executor *executor
	waiters  *waiters
}

var (
	_ fwk.PostFilterPlugin    = &plugin{}
	_ fwk.PreEnqueuePlugin    = &plugin{}
	_ fwk.EnqueueExtensions   = &plugin{}
	_ usage.PreFilterFinisher = &plugin{}
)

// New builds the plugin, for app.WithPlugin. It reads the built-in QoS annotation.
func New(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return build(ctx, args, handle, qos.Classifier{})
}

// Factory is New for ebb's own programs, whose flags add QoS annotations.
func Factory(classifier qos.Classifier) frameworkruntime.PluginFactory {
	return func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		return build(ctx, args, handle, classifier)
	}
}

func build(ctx context.Context, object runtime.Object, handle fwk.Handle, classifier qos.Classifier) (fwk.Plugin, error) {
	object, rules := splitRules(object)
	args, err := config.Args(object, validation.ValidateQoSAwarePreemptionArgs)
	if err != nil {
		return nil, err
	}
	policy, err := preempt.NewPolicy(field.NewPath("args"), args, rules)
	if err != nil {
		return nil, err
	}
	if unreachable := policy.Unreachable(); len(unreachable) > 0 {
		klog.FromContext(ctx).Info("Warning: checkers after PriorityValueChecker in its collection are never asked; give them a collection of their own",
			"profile", handle.ProfileName(), "checkers", unreachable)
	}
	pl := &plugin{handle: handle, shared: state.For(handle), policy: policy, disabled: args.DisablePreemption}
	pl.shared.Register(pl)
	if pl.disabled {
		return pl, nil
	}

	registerMetrics()
	pl.pods = handle.SharedInformerFactory().Core().V1().Pods().Lister()
	pl.planner = planner.New(handle, policy, classifier)
	pl.executor = newExecutor(ctx, handle, classifier)
	if pl.waiters, err = newWaiters(klog.FromContext(ctx), handle, classifier); err != nil {
		return nil, err
	}
	return pl, nil
}

func (*plugin) Name() string { return Name }

// PostFilter looks for victims and sets about evicting them.
func (pl *plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	noNomination := framework.NewPostFilterResultWithNominatedNode("")
	if plan, withGang := planner.GangIn(state); withGang {
		if plan != nil && plan.Budgets != nil { // Victims were looked for.
			metrics.PreemptionAttempts.Inc()
			pl.carryOut(ctx, pod, plan)
		}
		return nil, fwk.NewStatus(fwk.Unschedulable) // Coscheduling has the message and the nomination.
	}
	if pl.disabled {
		return noNomination, status(fwk.Unschedulable, "disabled for this profile")
	}
	metrics.PreemptionAttempts.Inc()

	// The queue's copy may lack the latest nomination.
	latest := current(pl.pods, pod)
	if latest == nil || latest.DeletionTimestamp != nil {
		return nil, status(fwk.Unschedulable, "not eligible due to being deleted.")
	}
	plan, err := pl.planner.Plan(ctx, state, latest, statuses)
	if err != nil {
		return nil, status(fwk.Error, err.Error())
	}
	switch pl.carryOut(ctx, latest, plan); {
	case plan.Ineligible != "" && (len(plan.Awaited) > 0 || plan.RetryAt.IsZero()):
		return nil, status(fwk.Unschedulable, plan.Message())
	case plan.Best == nil:
		pl.shared.QuotasIfAny().Nominate(latest, "")
		return noNomination, status(fwk.Unschedulable, plan.Message())
	default:
		return framework.NewPostFilterResultWithNominatedNode(plan.Best.Node.Name), status(fwk.Success, plan.Message())
	}
}

// FinishesPreFilter is a promise that the planner keeps: each dry run begins with usage.FinishPreFilter.
func (*plugin) FinishesPreFilter() {}

// carryOut evicts a plan's victims, or has the pod retried when what spared them changes.
func (pl *plugin) carryOut(ctx context.Context, pod *v1.Pod, plan *planner.Plan) {
	pl.reportInvalid(ctx, plan.Invalid)
	countRejections(plan)
	pl.noteNominations(pod, plan)
	pl.waiters.await(pod, plan, cmp.Or(pl.executor.resumeAt(pod, plan), plan.RetryAt))
	if len(plan.Placements(pod)) > 0 {
		pl.executor.preempt(pod, plan)
	} else if len(plan.Awaited) == 0 {
		pl.executor.withdraw(pod)
	}
}

func status(code fwk.Code, message string) *fwk.Status {
	return fwk.NewStatus(code, "preemption: "+message)
}

// current returns the informer's version of a pod, or nil if the pod is gone.
func current(pods corelisters.PodLister, pod *v1.Pod) *v1.Pod {
	if latest, err := pods.Pods(pod.Namespace).Get(pod.Name); err == nil && latest.UID == pod.UID {
		return latest
	}
	return nil
}

// PreEnqueue holds a pod back while API calls are under way for it.
func (pl *plugin) PreEnqueue(_ context.Context, pod *v1.Pod) *fwk.Status {
	if !pl.disabled && pl.executor.asyncCalls.hold(pod) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for the preemption for this pod to be finished")
	}
	return nil
}

// EventsToRegister registers none: the queue asks only the filters that
// rejected a pod, so the plugin activates its pods itself.
//
// It is also the only call that can refuse an assembled profile: one that would preempt in two ways.
func (pl *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	plugins := pl.shared.Enabled()
	isEnabled := func(name string) bool {
		return plugins.Runs(name, profile.PostFilter) || plugins.Runs(name, profile.PodGroupPostFilter)
	}
	if isEnabled(Name) && isEnabled(names.DefaultPreemption) {
		return nil, fmt.Errorf(`profile %q: DefaultPreemption is on beside %s, and would evict the pods that it spares. List it under no "enabled", and add to the profile:
  plugins:
    multiPoint:
      disabled:
      - name: DefaultPreemption`, pl.handle.ProfileName(), Name)
	}
	return nil, nil
}
