// Package preemption is the QoSAwarePreemption plugin. It replaces
// DefaultPreemption with one that asks checkers about each victim, takes the
// best victims in the whole cluster, and keeps within PodDisruptionBudgets.
package preemption

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/apis/config/validation"
	"github.com/ebb-scheduler/ebb/internal/configscheme"
	"github.com/ebb-scheduler/ebb/internal/preempt"
	"github.com/ebb-scheduler/ebb/internal/preempt/planner"
	"github.com/ebb-scheduler/ebb/internal/preempt/tracker"
	"github.com/ebb-scheduler/ebb/internal/profile"
	"github.com/ebb-scheduler/ebb/internal/qos"
)

// Name is the plugin's name in a profile.
const Name = profile.Preemption

type plugin struct {
	handle   fwk.Handle
	disabled bool
	pods     corelisters.PodLister
	tracker  *tracker.Tracker
	planner  *planner.Planner
	executor *executor
	waiters  *waiters
}

var (
	_ fwk.PostFilterPlugin  = &plugin{}
	_ fwk.PreEnqueuePlugin  = &plugin{}
	_ fwk.EnqueueExtensions = &plugin{}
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
	args, err := configscheme.Args(object, validation.ValidateQoSAwarePreemptionArgs)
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
	if args.DisablePreemption {
		return &plugin{handle: handle, disabled: true}, nil
	}

	registerMetrics()
	informers := handle.SharedInformerFactory()
	clk := tracker.For(informers, clock.RealClock{}).Clock()
	pl := &plugin{
		handle:  handle,
		pods:    informers.Core().V1().Pods().Lister(),
		tracker: tracker.For(informers, clk),
		planner: planner.New(ctx, handle, policy, classifier, clk),
	}
	pl.executor = newExecutor(ctx, handle, pl.tracker, classifier, clk)
	if pl.waiters, err = newWaiters(klog.FromContext(ctx), handle, informers, pl.tracker, classifier, clk); err != nil {
		return nil, err
	}
	return pl, nil
}

func (*plugin) Name() string { return Name }

// PostFilter looks for victims and sets about evicting them.
func (pl *plugin) PostFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	noNomination := framework.NewPostFilterResultWithNominatedNode("")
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
	pl.reportInvalid(ctx, plan.Invalid)
	countRefusals(plan)
	pl.waiters.await(latest, plan, pl.executor.resumeAt(latest, plan))

	switch {
	case plan.Gang != nil && plan.Gang.Awaiting:
		return framework.NewPostFilterResultWithNominatedNode(plan.Gang.Node), status(fwk.Unschedulable, plan.Message())
	case plan.Ineligible != "":
		return nil, status(fwk.Unschedulable, plan.Message())
	case plan.Best == nil:
		pl.executor.withdraw(latest)
		return noNomination, status(fwk.Unschedulable, plan.Message())
	default:
		pl.executor.preempt(latest, plan)
		return framework.NewPostFilterResultWithNominatedNode(plan.Best.Node.Name), status(fwk.Success, plan.Message())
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
	if !pl.disabled && pl.executor.errands.hold(pod) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "waiting for the preemption for this pod to be finished")
	}
	return nil
}

// EventsToRegister registers none: the queue asks only the filters that
// rejected a pod, so the plugin activates its pods itself.
//
// It is also the first call that comes once the profile is assembled, and so
// the place to learn whether it has gangs, and to refuse one that would preempt in two ways.
func (pl *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	assembled, ok := pl.handle.(framework.Framework)
	if !ok {
		return nil, nil
	}
	if !pl.disabled {
		if gangs := pl.planner.Gangs(); gangs != nil {
			pl.executor.gangs, pl.waiters.gangs = gangs, gangs
			gangs.OnSurplus(pl.waiters.surplusGrew)
		}
	}
	plugins := assembled.ListPlugins()
	enabled := slices.Concat(plugins.PostFilter.Enabled, plugins.PodGroupPostFilter.Enabled)
	isEnabled := func(name string) bool { return slices.Contains(enabled, schedulerconfig.Plugin{Name: name}) }
	if isEnabled(Name) && isEnabled(names.DefaultPreemption) {
		return nil, fmt.Errorf(`profile %q: DefaultPreemption is on beside %s, and would evict the pods that it spares. List it under no "enabled", and add to the profile:
  plugins:
    multiPoint:
      disabled:
      - name: DefaultPreemption`, pl.handle.ProfileName(), Name)
	}
	return nil, nil
}
