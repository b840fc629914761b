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
	classifier qos.Classifier
	calculator *usage.Calculator
	reports    *reports.Source
}

var (
	_ fwk.ScorePlugin     = &plugin{}
	_ fwk.SignPlugin      = &plugin{}
	_ usage.FastEvaluator = &plugin{}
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
			classifier: classifier,
			calculator: usage.NewCalculator(classifier, usage.Actual, args.Resources, args.ReclaimedResources),
			reports:    reports,
		}
		shared.Register(pl)
		return pl, nil
	}
}

func (*plugin) Name() string { return Name }

// cycle is what holds for the pod on every node.
type cycle struct {
	requests *usage.PodRequests
	offers   usage.Offers
}

func (pl *plugin) Score(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	c := usage.OncePerCycle(state, Name, func() cycle {
		return cycle{requests: usage.RequestsIn(state, pod, pl.classifier), offers: usage.Offers{Reports: pl.reports.View(), Now: pl.reports.Now()}}
	})
	var buffer usage.LoadBuffer
	loads, ok := pl.calculator.Loads(&buffer, c.requests, node, c.offers)
	if !ok {
		return 0, nil
	}
	return scoring.Balance(loads), nil
}

// FastEval is Score.
func (pl *plugin) FastEval(state fwk.CycleState, pod *v1.Pod) usage.FastEval {
	requests := usage.RequestsIn(state, pod, pl.classifier)
	var buffer usage.LoadBuffer
	return func(node *usage.NodeSummary) (usage.FastResult, int64) {
		loads, ok := pl.calculator.SummaryLoads(&buffer, requests, node)
		if !ok {
			return usage.FastFits, 0
		}
		return usage.FastFits, scoring.Balance(loads)
	}
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

func (pl *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	requests := usage.RequestsOf(pod, pl.classifier)
	return requests.Sign()
}
