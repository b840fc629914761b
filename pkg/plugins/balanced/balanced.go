// Package balanced is the QoSAwareNodeResourcesBalancedAllocation plugin. It
// prefers nodes whose resources end up equally full: lent capacity for
// reclaimed pods, and the node's own for all others.
//
// It scores the resulting balance, as Katalyst does. Upstream's plugin scores
// the change in balance, and so ranks nodes differently.
package balanced

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/ebb-scheduler/ebb/apis/config/validation"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/policy/scoring"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	_ "github.com/ebb-scheduler/ebb/internal/scheduler/hooks" // Migrates old config files under upstream's command too.
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// Name is the plugin's name in a profile.
const Name = profile.Balanced

type plugin struct {
	summarizer *usage.Summarizer
	calculator *usage.Calculator
	reports    *reports.Source
}

var (
	_ fwk.ScorePlugin     = &plugin{}
	_ fwk.SignPlugin      = &plugin{}
	_ usage.Declarer      = &plugin{}
	_ usage.SummaryReader = &plugin{}
)

// New builds the plugin, for app.WithPlugin. It reads the built-in QoS annotation.
func New(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return Factory(qos.Classifier{})(ctx, args, handle)
}

// Factory is New for ebb's own programs, whose flags add QoS annotations.
func Factory(classifier qos.Classifier) frameworkruntime.PluginFactory {
	return func(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		args, err := config.Args(object, validation.ValidateQoSAwareNodeResourcesBalancedAllocationArgs)
		if err != nil {
			return nil, err
		}
		shared := state.For(handle)
		reports, err := shared.Reports(ctx)
		if err != nil {
			return nil, err
		}
		pl := &plugin{
			summarizer: shared.Summarizer(classifier),
			calculator: usage.NewCalculator(usage.Actual, args.Resources, args.ReclaimedResources),
			reports:    reports,
		}
		shared.Register(pl)
		return pl, nil
	}
}

func (*plugin) Name() string { return Name }

func (*plugin) Dependencies() usage.Dependencies {
	return usage.Dependencies{Requests: true, Reports: true}
}

// cycle is what holds for the pod on every node.
type cycle struct {
	calculator *usage.Calculator
	requests   *usage.PodRequests
	offers     usage.Offers
}

func (pl *plugin) cycle(state fwk.CycleState, pod *v1.Pod) *cycle {
	return usage.OncePerCycle(state, Name, func() cycle {
		return cycle{pl.calculator, usage.RequestsIn(state, pod, pl.summarizer.Classifier), usage.Offers{Reports: pl.reports.View(), Now: pl.reports.Now()}}
	})
}

func (pl *plugin) Evaluator(_ context.Context, state fwk.CycleState, pod *v1.Pod) usage.Evaluator {
	return pl.cycle(state, pod)
}

func (pl *plugin) Score(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	c := pl.cycle(state, pod)
	summary := pl.summarizer.Summarize(node, c.offers)
	return c.Score(&summary), nil
}

func (*cycle) Filter(*usage.NodeSummary) *fwk.Status { return nil }

func (c *cycle) Score(node *usage.NodeSummary) int64 {
	var buffer usage.LoadBuffer
	loads, ok := c.calculator.Loads(&buffer, c.requests, node)
	if !ok {
		return 0
	}
	return scoring.Balance(loads)
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

func (pl *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	requests := usage.RequestsOf(pod, pl.summarizer.Classifier)
	return requests.Sign()
}
