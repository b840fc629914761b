// Package fit is the QoSAwareNodeResourcesFit plugin. It keeps pods within the
// capacity that a node lends, honours CustomNodeResource taints, and scores
// reclaimed pods on lent capacity and all others on the node's own.
//
// Native resources and pod slots are checked by upstream's NodeResourcesFit,
// which loading a config file arranges for every profile that filters with this plugin.
package fit

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	configapi "github.com/ebb-scheduler/ebb/apis/config"
	"github.com/ebb-scheduler/ebb/apis/config/validation"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/policy/scoring"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	_ "github.com/ebb-scheduler/ebb/internal/scheduler/hooks" // Migrates old config files under upstream's command too.
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
	"github.com/ebb-scheduler/ebb/internal/scheduler/wakeup"
)

// Name is the plugin's name in a profile.
const Name = profile.Fit

type plugin struct {
	shared            *state.State
	classifier        qos.Classifier
	summarizer        *usage.Summarizer
	calculator        *usage.Calculator
	native, reclaimed scoring.Strategy
	requeuer          *wakeup.Requeuer[*usage.PodRequests]
	// compareTolerations enables the Gt and Lt operators, as for Node taints.
	compareTolerations bool
	// queuesResizes is whether running pods come back to make room for a resize.
	queuesResizes bool
	// refusesUnenforced is whether a pod keeps off nodes that cannot keep its promise.
	refusesUnenforced bool
}

var (
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.FilterPlugin      = &plugin{}
	_ fwk.ScorePlugin       = &plugin{}
	_ fwk.ReservePlugin     = &plugin{}
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.SignPlugin        = &plugin{}
	_ usage.Declarer        = &plugin{}
	_ usage.SummaryReader   = &plugin{}
)

// New builds the plugin, for app.WithPlugin. It reads the built-in QoS annotation.
func New(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return Factory(qos.Classifier{})(ctx, args, handle)
}

// Factory is New for ebb's own programs, whose flags add QoS annotations.
func Factory(classifier qos.Classifier) frameworkruntime.PluginFactory {
	return func(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		args, err := config.Args(object, validation.ValidateQoSAwareNodeResourcesFitArgs)
		if err != nil {
			return nil, err
		}
		requeuer, err := wakeup.NewRequeuer(ctx, handle, isSchedulableAfterReportChange)
		if err != nil {
			return nil, err
		}
		s := args.ScoringStrategy
		pl := &plugin{
			shared:             state.For(handle),
			classifier:         classifier,
			summarizer:         state.For(handle).Summarizer(classifier),
			calculator:         usage.NewCalculator(usage.NonZero, s.Resources, s.ReclaimedResources),
			native:             scoring.NewStrategy(s.Type, shapeOf(s.RequestedToCapacityRatio)),
			reclaimed:          scoring.NewStrategy(s.Type, shapeOf(s.ReclaimedRequestedToCapacityRatio)),
			requeuer:           requeuer,
			refusesUnenforced:  args.UnenforcedPolicy != configapi.UnenforcedPolicyWarn,
			compareTolerations: utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators),
			queuesResizes:      utilfeature.DefaultFeatureGate.Enabled(features.InPlacePodVerticalScalingSchedulerPreemption),
		}
		if err := pl.watchNodes(handle.SharedInformerFactory().Core().V1().Nodes().Informer()); err != nil {
			return nil, err
		}
		pl.shared.Register(pl)
		return pl, nil
	}
}

// shapeOf returns nil if no ratio is configured.
func shapeOf(ratio *schedulerconfig.RequestedToCapacityRatioParam) func(int64) int64 {
	if ratio == nil {
		return nil
	}
	points := make(helper.FunctionShape, len(ratio.Shape))
	for i, point := range ratio.Shape {
		points[i] = helper.FunctionShapePoint{
			Utilization: int64(point.Utilization),
			Score:       int64(point.Score) * fwk.MaxScore / schedulerconfig.MaxCustomPriorityScore,
		}
	}
	return helper.BuildBrokenLinearFunction(points)
}

func (*plugin) Name() string { return Name }

func (*plugin) Dependencies() usage.Dependencies {
	// Of what else it reads, tolerations are part of every pod's shape.
	return usage.Dependencies{Requests: true, Reports: true}
}

func (pl *plugin) cycle(ctx context.Context, state fwk.CycleState, pod *v1.Pod) *cycle {
	return usage.OncePerCycle(state, Name, func() cycle {
		requests := usage.RequestsIn(state, pod, pl.classifier)
		offers := usage.Offers{Reports: pl.requeuer.Watch(pod, requests), Now: pl.requeuer.Now()}
		usage.NoteOffers(state, offers)
		return cycle{plugin: pl, logger: klog.FromContext(ctx), tolerations: pod.Spec.Tolerations, requests: requests, offers: offers}
	})
}

func (pl *plugin) Evaluator(ctx context.Context, state fwk.CycleState, pod *v1.Pod) usage.Evaluator {
	return pl.cycle(ctx, state, pod)
}

// isResizing reports whether the pod has its node already and only wants more
// of it. Reclaimed resources cannot be resized, so there is nothing to check.
func (pl *plugin) isResizing(pod *v1.Pod) bool {
	return pl.queuesResizes && resourcehelper.IsPodResizeDeferred(pod)
}

// PreFilter skips no new pod: a CustomNodeResource taint can apply to any.
func (pl *plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if pl.isResizing(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return nil, checkLevel(pl.cycle(ctx, state, pod).requests.LevelErr)
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (pl *plugin) Filter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if pl.isResizing(pod) {
		return nil
	}
	c := pl.cycle(ctx, state, pod)
	summary := pl.summarizer.Summarize(node, c.offers)
	return c.Filter(&summary)
}

func (pl *plugin) Score(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	c := pl.cycle(ctx, state, pod)
	summary := pl.summarizer.Summarize(node, c.offers)
	return c.Score(&summary), nil
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

// Reserve has nothing to record, as an assumed pod is already in its NodeInfo.
// It warns of unchecked NUMA binding, for profiles that lack NodeResourceTopology.
func (pl *plugin) Reserve(ctx context.Context, cycleState fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	pl.shared.WarnIfNUMANotEnforced(pl.classifier, cycleState, pod, node, pl.cycle(ctx, cycleState, pod).offers.Reports)
	return nil
}

func (*plugin) Unreserve(context.Context, fwk.CycleState, *v1.Pod, string) {}

func (pl *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	requests := usage.RequestsOf(pod, pl.classifier)
	fragments, status := requests.Sign()
	if status != nil {
		return nil, status
	}
	return append(fragments, fwk.SignFragment{Key: fwk.TolerationsSignerName, Value: fwk.TolerationsSigner(pod)}), nil
}
