// Package loadaware is the LoadAwareScheduling plugin. It filters and scores
// by what nodes use, as ebb-agent reports with each heartbeat.
//
// A refusal is unresolvable, so load alone starts no preemption. The plugin must
// filter after those that check for room, or it would hide their resolvable refusals.
package loadaware

import (
	"context"
	"fmt"
	"iter"
	"math"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corelisters "k8s.io/client-go/listers/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	configapi "github.com/ebb-scheduler/ebb/apis/config"
	"github.com/ebb-scheduler/ebb/apis/config/validation"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/policy/load"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	_ "github.com/ebb-scheduler/ebb/internal/scheduler/hooks" // Migrates Koordinator's config files under upstream's command too.
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
	"github.com/ebb-scheduler/ebb/internal/scheduler/wakeup"
)

// Name is the plugin's name in a profile.
const Name = profile.LoadAware

type plugin struct {
	handle   fwk.Handle
	shared   *state.State
	policy   *load.Policy
	reports  *reports.Source
	nodes    corelisters.NodeLister
	requeuer *wakeup.Requeuer[waitingPod]
	sums     usage.NodeMemo[reportKey, *load.Node]
	// lastRelease saves summing up a node again for each waiting pod that is told of one event.
	lastRelease atomic.Pointer[release]
}

// reportKey is all that a node's sums depend on beside its NodeInfo.
type reportKey struct {
	report *report.Report
	stale  bool
}

var (
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.FilterPlugin      = &plugin{}
	_ fwk.ScorePlugin       = &plugin{}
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
		args, err := config.Args(object, validation.ValidateLoadAwareSchedulingArgs)
		if err != nil {
			return nil, err
		}
		pl := &plugin{handle: handle, shared: state.For(handle), policy: policyOf(args, classifier), nodes: handle.SharedInformerFactory().Core().V1().Nodes().Lister()}
		if pl.reports, err = pl.shared.Reports(ctx); err != nil {
			return nil, err
		}
		if pl.requeuer, err = wakeup.NewRequeuer(ctx, handle, pl.isSchedulableAfterReportChange); err != nil {
			return nil, err
		}
		pl.shared.Register(pl)
		return pl, nil
	}
}

func policyOf(args *configapi.LoadAwareSchedulingArgs, classifier qos.Classifier) *load.Policy {
	seconds := func(n int64) time.Duration { return time.Duration(min(max(0, n), math.MaxInt32)) * time.Second }
	policy := &load.Policy{
		Classifier:       classifier,
		Thresholds:       load.ThresholdSets{All: load.ThresholdSet(args.UsageThresholds), Online: load.ThresholdSet(args.ProdUsageThresholds)},
		RefusesExpired:   args.FilterExpiredNodeMetrics && !args.EnableScheduleWhenNodeMetricsExpired,
		Weights:          load.PerKindOf(args.ResourceWeights),
		DominantWeight:   args.DominantResourceWeight,
		Factors:          load.PerKindOf(args.EstimatedScalingFactors),
		AfterScheduled:   seconds(args.EstimatedSecondsAfterPodScheduled),
		AfterInitialized: seconds(args.EstimatedSecondsAfterInitialized),
	}
	if args.Aggregated != nil {
		policy.Aggregated = load.ThresholdSet(args.Aggregated.UsageThresholds)
	}
	return policy
}

func (*plugin) Name() string { return Name }

// cycle is what holds for the pod on every node.
type cycle struct {
	*plugin
	logger klog.Logger
	object *v1.Pod
	pod    load.Pod
	// shares is whether the pod may take back its namespace's share, from pods of any priority.
	shares bool
	view   *reports.View
	now    time.Time
}

func (pl *plugin) cycle(ctx context.Context, state fwk.CycleState, pod *v1.Pod) *cycle {
	return usage.OncePerCycle(state, Name, func() cycle {
		waiting, shares := waitingPod{Pod: pl.policy.Pod(pod)}, pl.shared.QuotasIfAny().Shares(pod)
		if shares {
			waiting.sharesAs = pod.Namespace
		}
		return cycle{plugin: pl, logger: klog.FromContext(ctx), object: pod, pod: waiting.Pod, shares: shares, view: pl.requeuer.Watch(pod, waiting), now: pl.reports.Now()}
	})
}

func (pl *plugin) Evaluator(ctx context.Context, state fwk.CycleState, pod *v1.Pod) usage.Evaluator {
	return pl.cycle(ctx, state, pod)
}

// summarize fills in only what this plugin reads.
func (c *cycle) summarize(node fwk.NodeInfo) usage.NodeSummary {
	return usage.NodeSummary{Info: node, Report: c.view.Get(node.Node().Name)}
}

// sumsOf needs no PreFilterExtensions: a dry run's copy of a node has its own generation, and is summed up afresh.
func (c *cycle) sumsOf(summary *usage.NodeSummary) *load.Node {
	if summary.LoadBy == c.policy {
		return summary.Load
	}
	node, cnr := summary.Info, summary.Report
	summary.LoadBy, summary.Load = c.policy, c.sums.Get(node, reportKey{cnr, cnr != nil && cnr.Stale(c.now)}, func() *load.Node {
		sums := c.policy.Node(node.Node(), podsIn(node, func(*v1.Pod) bool { return true }), cnr, c.now)
		if sums.AnnotationErr != nil {
			c.reportInvalid(c.logger, node.Node(), sums.AnnotationErr)
		}
		return sums
	})
	return summary.Load
}

func podsIn(node fwk.NodeInfo, counts func(*v1.Pod) bool) iter.Seq[*v1.Pod] {
	return func(yield func(*v1.Pod) bool) {
		for _, info := range node.GetPods() {
			if pod := info.GetPod(); counts(pod) && !yield(pod) {
				return
			}
		}
	}
}

func (pl *plugin) reportInvalid(logger klog.Logger, node *v1.Node, err error) {
	note := fmt.Sprintf("Annotation %s is ignored, so the scheduler's own thresholds apply: %v", load.ThresholdsAnnotation, err)
	if pl.shared.IsNewFault(node.UID, note) {
		pl.handle.EventRecorder().WithLogger(logger).Eventf(node, nil, v1.EventTypeWarning, "InvalidAnnotation", "Reading "+load.ThresholdsAnnotation, "%s", note)
	}
}

func (pl *plugin) PreFilter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if pl.cycle(ctx, state, pod).pod.Exempt {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return nil, nil
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (pl *plugin) Filter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	c := pl.cycle(ctx, state, pod)
	summary := c.summarize(node)
	return c.Filter(&summary)
}

func (c *cycle) Filter(node *usage.NodeSummary) *fwk.Status {
	switch refusal := c.policy.Filter(c.sumsOf(node), c.pod); {
	case refusal == "":
		return nil
	case c.awaitsVictims(node.Info, node.Report):
		return fwk.NewStatus(fwk.Unschedulable, string(refusal))
	default:
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, string(refusal))
	}
}

// awaitsVictims reports whether the pod is nominated to the node, and will pass once its victims have gone. Some may
// have made room already. An unresolvable refusal would now cost the pod its nomination, and have it preempt elsewhere.
func (c *cycle) awaitsVictims(node fwk.NodeInfo, cnr *report.Report) bool {
	if c.object.Status.NominatedNodeName != node.Node().Name {
		return false
	}
	stays := func(other *v1.Pod) bool {
		mayBeVictim := corev1helpers.PodPriority(other) < corev1helpers.PodPriority(c.object) || c.shares && c.policy.Classifier.IsReclaimed(other) == c.pod.Reclaimed
		return other.DeletionTimestamp == nil || !mayBeVictim
	}
	return c.policy.Filter(c.policy.Node(node.Node(), podsIn(node, stays), cnr, c.now), c.pod) == ""
}

func (pl *plugin) Score(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	c := pl.cycle(ctx, state, pod)
	summary := c.summarize(node)
	return c.Score(&summary), nil
}

func (c *cycle) Score(node *usage.NodeSummary) int64 { return c.policy.Score(c.sumsOf(node), c.pod) }

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

// Explain returns what Filter and Score go by.
func (pl *plugin) Explain(pod *v1.Pod, node fwk.NodeInfo) (*load.Node, load.Pod) {
	all := podsIn(node, func(*v1.Pod) bool { return true })
	return pl.policy.Node(node.Node(), all, pl.reports.View().Get(node.Node().Name), pl.reports.Now()), pl.policy.Pod(pod)
}

func (pl *plugin) Dependencies() usage.Dependencies {
	return usage.Dependencies{Requests: true, Reports: true, Pod: func(pod *v1.Pod) string {
		switch nominated := pod.Status.NominatedNodeName; {
		case load.IsExempt(pod):
			return "exempt"
		case nominated != "":
			return fmt.Sprint(corev1helpers.PodPriority(pod), pl.shared.QuotasIfAny().Shares(pod), " nominated to ", nominated)
		default:
			return ""
		}
	}}
}

func (pl *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	return []fwk.SignFragment{{Key: "ebb.Load", Value: pl.policy.Pod(pod)}}, nil
}
