// Package topology is the NodeResourceTopology plugin. It keeps pods off nodes
// that could not align them to NUMA zones, and scores nodes by those zones.
//
// Its verdict and score for a node depend on the pod, the NodeInfo and the
// node's report alone. It reserves nothing.
package topology

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	configapi "github.com/ebb-scheduler/ebb/apis/config"
	"github.com/ebb-scheduler/ebb/apis/config/validation"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	_ "github.com/ebb-scheduler/ebb/internal/scheduler/hooks" // Migrates old config files under upstream's command too.
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
	"github.com/ebb-scheduler/ebb/internal/scheduler/wakeup"
)

// Name is the plugin's name in a profile.
const Name = profile.Topology

type plugin struct {
	shared          *state.State
	summarizer      *usage.Summarizer
	rules           numa.Rules
	scorer          numa.Scorer
	allowUnreported bool
	// refuses is whether a pod keeps off nodes that cannot keep its promise.
	refuses  bool
	requeuer *wakeup.Requeuer[*numa.Pod]
	// nodes is keyed by the topology's digest, so it outlives heartbeats.
	nodes usage.NodeMemo[uint64, *numa.Node]
}

var (
	_ fwk.FilterPlugin      = &plugin{}
	_ fwk.ScorePlugin       = &plugin{}
	_ fwk.ReservePlugin     = &plugin{}
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.SignPlugin        = &plugin{}
	_ usage.Declarer        = &plugin{}
	_ usage.SummaryReader   = &plugin{}
)

// New builds the plugin, for app.WithPlugin. It reads the built-in QoS annotations.
func New(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return Factory(qos.Classifier{})(ctx, args, handle)
}

// Factory is New for ebb's own programs, whose flags add QoS annotations.
func Factory(classifier qos.Classifier) frameworkruntime.PluginFactory {
	return func(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		args, err := config.Args(object, validation.ValidateNodeResourceTopologyArgs)
		if err != nil {
			return nil, err
		}
		rules := numa.Rules{Native: args.ResourcePluginPolicy == configapi.ResourcePluginPolicyNative, Classifier: classifier}
		for _, name := range args.AlignedResources {
			rules.Aligned = append(rules.Aligned, v1.ResourceName(name))
		}
		pl := &plugin{
			shared:          state.For(handle),
			summarizer:      state.For(handle).Summarizer(classifier),
			rules:           rules,
			scorer:          newScorer(args.ScoringStrategy),
			allowUnreported: rules.Native && args.AllowUnreportedNodes,
			refuses:         args.UnenforcedPolicy != configapi.UnenforcedPolicyWarn,
		}
		if pl.requeuer, err = wakeup.NewRequeuer(ctx, handle, pl.isSchedulableAfterReportChange); err != nil {
			return nil, err
		}
		if err := pl.watchInitContainers(handle.SharedInformerFactory().Core().V1().Pods().Informer()); err != nil {
			return nil, err
		}
		pl.shared.Register(pl)
		return pl, nil
	}
}

func newScorer(strategy *configapi.ScoringStrategy) numa.Scorer {
	scorer := numa.Scorer{Strategy: numa.LeastAllocated, Weights: map[v1.ResourceName]int64{}}
	switch strategy.Type {
	case schedulerconfig.MostAllocated:
		scorer.Strategy = numa.MostAllocated
	case configapi.BalancedAllocation:
		scorer.Strategy = numa.BalancedAllocation
	}
	for _, r := range strategy.Resources {
		scorer.Weights[v1.ResourceName(r.Name)] = r.Weight
	}
	return scorer
}

func (*plugin) Name() string { return Name }

func (*plugin) Dependencies() usage.Dependencies {
	return usage.Dependencies{Requests: true, Reports: true, Pod: func(pod *v1.Pod) string { return pod.Annotations[numa.MainContainerAnnotation] }}
}

func (pl *plugin) cycle(state fwk.CycleState, pod *v1.Pod) *cycle {
	return usage.OncePerCycle(state, Name, func() cycle {
		p := pl.rules.NewPod(pod)
		c := cycle{plugin: pl, pod: p}
		if p.Checked() || p.Scored() || isDedicated(p) {
			c.reports = pl.requeuer.Watch(pod, p)
		}
		return c
	})
}

func (pl *plugin) Evaluator(_ context.Context, state fwk.CycleState, pod *v1.Pod) usage.Evaluator {
	return pl.cycle(state, pod)
}

func (pl *plugin) Filter(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	// A running pod that waits to be resized has its zones already, and is among the node's pods.
	if resourcehelper.IsPodResizeDeferred(pod) {
		return nil
	}
	c := pl.cycle(state, pod)
	summary := c.summarize(node)
	return c.Filter(&summary)
}

// WhyNotChecked implements state.NUMAFilter.
func (pl *plugin) WhyNotChecked(state fwk.CycleState, pod *v1.Pod, node string) string {
	if pl.rules.Native {
		return "NodeResourceTopology runs with resourcePluginPolicy native, under which the kubelet pins Guaranteed pods by its own policy and ignores these annotations"
	}
	// Filter passes a checked pod only to a node with a sound report.
	c := pl.cycle(state, pod)
	if report := c.reports.Get(node); report != nil && !pl.rules.Constrains(&report.Topology, c.pod) {
		return fmt.Sprintf("the node's topologyPolicy is %q, not SingleNUMANodeContainerLevel or NumericContainerLevel", report.Topology.Policy)
	}
	return ""
}

func (pl *plugin) Score(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	c := pl.cycle(state, pod)
	summary := c.summarize(node)
	return c.Score(&summary), nil
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

// Reserve has nothing to record, as an assumed pod is already in its NodeInfo.
func (pl *plugin) Reserve(_ context.Context, cycleState fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	pl.shared.WarnIfNUMANotEnforced(pl.rules.Classifier, cycleState, pod, node, pl.cycle(cycleState, pod).reports)
	return nil
}

func (*plugin) Unreserve(context.Context, fwk.CycleState, *v1.Pod, string) {}

func (pl *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	p := pl.rules.NewPod(pod)
	if p.Err() != nil {
		return nil, fwk.NewStatus(fwk.Unschedulable, reasonEnhancement)
	}
	return []fwk.SignFragment{{Key: "ebb.sh/numa", Value: p.Signature()}}, nil
}
