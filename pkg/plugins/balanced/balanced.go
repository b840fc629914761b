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
	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/configscheme"
	"github.com/ebb-scheduler/ebb/internal/cyclestate"
	"github.com/ebb-scheduler/ebb/internal/profile"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/scoring"
	"github.com/ebb-scheduler/ebb/internal/usage"
)

// Name is the plugin's name in a profile.
const Name = profile.Balanced

type plugin struct {
	classifier qos.Classifier
	meter      *usage.Meter
	reports    *cnr.Source
}

var (
	_ fwk.ScorePlugin = &plugin{}
	_ fwk.SignPlugin  = &plugin{}
	_ usage.Glancer   = &plugin{}
)

// New builds the plugin, for app.WithPlugin. It reads the built-in QoS annotation.
func New(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return Factory(qos.Classifier{})(ctx, args, handle)
}

// Factory is New for ebb's own programs, whose flags add QoS annotations.
func Factory(classifier qos.Classifier) frameworkruntime.PluginFactory {
	return func(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		args, err := configscheme.Args(object, validation.ValidateQoSAwareNodeResourcesBalancedAllocationArgs)
		if err != nil {
			return nil, err
		}
		reports, err := cnr.For(ctx, handle)
		if err != nil {
			return nil, err
		}
		return &plugin{
			classifier: classifier,
			meter:      usage.NewMeter(classifier, usage.Plain, args.Resources, args.ReclaimedResources),
			reports:    reports,
		}, nil
	}
}

func (*plugin) Name() string { return Name }

// cycle is what holds for the pod on every node.
type cycle struct {
	demand *usage.Demand
	offers usage.Offers
}

func (pl *plugin) Score(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	c := cyclestate.Get(state, Name, func() cycle {
		return cycle{demand: usage.DemandIn(state, pod, pl.classifier), offers: usage.Offers{Reports: pl.reports.View(), Now: pl.reports.Now()}}
	})
	var buffer usage.LoadBuffer
	loads, ok := pl.meter.Loads(&buffer, c.demand, node, c.offers)
	if !ok {
		return 0, nil
	}
	return scoring.Balance(loads), nil
}

// Glance is Score.
func (pl *plugin) Glance(state fwk.CycleState, pod *v1.Pod) usage.Glance {
	demand := usage.DemandIn(state, pod, pl.classifier)
	var buffer usage.LoadBuffer
	return func(node *usage.Gauge) (usage.Sight, int64) {
		loads, ok := pl.meter.GaugedLoads(&buffer, demand, node)
		if !ok {
			return usage.Passes, 0
		}
		return usage.Passes, scoring.Balance(loads)
	}
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

func (pl *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	demand := usage.DemandOf(pod, pl.classifier)
	return demand.Sign()
}
