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
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/ebb-scheduler/ebb/apis/config/validation"
	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/configscheme"
	"github.com/ebb-scheduler/ebb/internal/cyclestate"
	"github.com/ebb-scheduler/ebb/internal/profile"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/scoring"
	"github.com/ebb-scheduler/ebb/internal/unenforced"
	"github.com/ebb-scheduler/ebb/internal/usage"
)

// Name is the plugin's name in a profile.
const Name = profile.Fit

const (
	reasonTaint              = "node(s) had untolerated CustomNodeResource taint(s)"
	reasonInsufficientCPU    = "Insufficient " + string(qos.ReclaimedMilliCPU)
	reasonInsufficientMemory = "Insufficient " + string(qos.ReclaimedMemory)
)

type plugin struct {
	handle            fwk.Handle
	classifier        qos.Classifier
	meter             *usage.Meter
	native, reclaimed scoring.Strategy
	waker             *cnr.Waker[*usage.Demand]
	// compareTolerations enables the Gt and Lt operators, as for Node taints.
	compareTolerations bool
	// queuesResizes is whether running pods come back to make room for a resize.
	queuesResizes bool
}

var (
	_ fwk.PreFilterPlugin   = &plugin{}
	_ fwk.FilterPlugin      = &plugin{}
	_ fwk.ScorePlugin       = &plugin{}
	_ fwk.ReservePlugin     = &plugin{}
	_ fwk.EnqueueExtensions = &plugin{}
	_ fwk.SignPlugin        = &plugin{}
)

// New builds the plugin, for app.WithPlugin. It reads the built-in QoS annotation.
func New(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return Factory(qos.Classifier{})(ctx, args, handle)
}

// Factory is New for ebb's own programs, whose flags add QoS annotations.
func Factory(classifier qos.Classifier) frameworkruntime.PluginFactory {
	return func(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		args, err := configscheme.Args(object, validation.ValidateQoSAwareNodeResourcesFitArgs)
		if err != nil {
			return nil, err
		}
		waker, err := cnr.NewWaker(ctx, handle, mayLetIn)
		if err != nil {
			return nil, err
		}
		s := args.ScoringStrategy
		pl := &plugin{
			handle:             handle,
			classifier:         classifier,
			meter:              usage.NewMeter(classifier, usage.Padded, s.Resources, s.ReclaimedResources),
			native:             scoring.NewStrategy(s.Type, s.RequestedToCapacityRatio),
			reclaimed:          scoring.NewStrategy(s.Type, s.ReclaimedRequestedToCapacityRatio),
			waker:              waker,
			compareTolerations: utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators),
			queuesResizes:      utilfeature.DefaultFeatureGate.Enabled(features.InPlacePodVerticalScalingSchedulerPreemption),
		}
		if err := pl.watchNodes(handle.SharedInformerFactory().Core().V1().Nodes().Informer()); err != nil {
			return nil, err
		}
		return pl, nil
	}
}

func (*plugin) Name() string { return Name }

// cycle is what holds for the pod on every node.
type cycle struct {
	demand *usage.Demand
	offers usage.Offers
}

func (pl *plugin) cycle(state fwk.CycleState, pod *v1.Pod) *cycle {
	return cyclestate.Get(state, Name, func() cycle {
		demand := usage.DemandIn(state, pod, pl.classifier)
		reports := pl.waker.Watch(pod, demand)
		return cycle{demand: demand, offers: usage.Offers{Reports: reports, Now: pl.waker.Now()}}
	})
}

// isResizing reports whether the pod has its node already and only wants more
// of it. Reclaimed resources cannot be resized, so there is nothing to check.
func (pl *plugin) isResizing(pod *v1.Pod) bool {
	return pl.queuesResizes && resourcehelper.IsPodResizeDeferred(pod)
}

// PreFilter skips no new pod: a CustomNodeResource taint can apply to any.
func (pl *plugin) PreFilter(_ context.Context, state fwk.CycleState, pod *v1.Pod, _ []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if pl.isResizing(pod) {
		return nil, fwk.NewStatus(fwk.Skip)
	}
	return nil, checkLevel(pl.cycle(state, pod).demand.LevelErr)
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (pl *plugin) Filter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if pl.isResizing(pod) {
		return nil
	}
	c := pl.cycle(state, pod)
	if status := checkLevel(c.demand.LevelErr); status != nil {
		return status
	}

	name := node.Node().Name
	var offer qos.Amounts
	if c.demand.NeedsOffer() {
		var reason string
		if offer, reason = c.offers.Of(name); reason != "" {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason)
		}
		if c.demand.InitBorrows && refusesBorrowingInit(node.Node(), c.offers.Reports.Get(name)) {
			return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonOldKubelet)
		}
	}
	if report := c.offers.Reports.Get(name); report != nil && !pl.tolerates(ctx, pod, c.demand.Level, report) {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonTaint)
	}
	if c.demand.Reclaimed.IsZero() {
		return nil
	}
	return checkRoom(c.demand.Reclaimed, pl.meter.Borrowed(node), offer)
}

func checkLevel(err error) *fwk.Status {
	if err == nil {
		return nil
	}
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
}

func (pl *plugin) tolerates(ctx context.Context, pod *v1.Pod, level qos.Level, report *cnr.Report) bool {
	for i := range report.Taints {
		taint := &report.Taints[i]
		if taint.QoSLevel != "" && taint.QoSLevel != level {
			continue
		}
		if !corev1helpers.TolerationsTolerateTaint(klog.FromContext(ctx), pod.Spec.Tolerations, &taint.Taint, pl.compareTolerations) {
			return false
		}
	}
	return true
}

// roomLeft is never negative, so a resource that a pod does not request is no
// obstacle, even if the node has since lent less of it than is in use.
func roomLeft(borrowed, offer qos.Amounts) qos.Amounts {
	return qos.Amounts{MilliCPU: max(0, offer.MilliCPU-borrowed.MilliCPU), Memory: max(0, offer.Memory-borrowed.Memory)}
}

func checkRoom(request, borrowed, offer qos.Amounts) *fwk.Status {
	var reasons []string
	left := roomLeft(borrowed, offer)
	if request.MilliCPU > left.MilliCPU {
		reasons = append(reasons, reasonInsufficientCPU)
	}
	if request.Memory > left.Memory {
		reasons = append(reasons, reasonInsufficientMemory)
	}
	switch {
	case reasons == nil:
		return nil
	case request.Within(offer):
		return fwk.NewStatus(fwk.Unschedulable, reasons...)
	default: // Not even an empty node would do, so preemption cannot help.
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasons...)
	}
}

func (pl *plugin) Score(_ context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	c := pl.cycle(state, pod)
	var buffer usage.LoadBuffer
	loads, _ := pl.meter.Loads(&buffer, c.demand, node, c.offers) // No loads score 0.
	return pl.strategyFor(c.demand).Score(loads), nil
}

func (pl *plugin) strategyFor(demand *usage.Demand) scoring.Strategy {
	if demand.Level == qos.Reclaimed {
		return pl.reclaimed
	}
	return pl.native
}

func (*plugin) ScoreExtensions() fwk.ScoreExtensions { return nil }

// Reserve has nothing to record, as an assumed pod is already in its NodeInfo.
// It warns of unchecked NUMA binding, for profiles that lack NodeResourceTopology.
func (pl *plugin) Reserve(_ context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	unenforced.Warn(pl.handle, pl.classifier, state, pod, node)
	return nil
}

func (*plugin) Unreserve(context.Context, fwk.CycleState, *v1.Pod, string) {}

func (pl *plugin) SignPod(_ context.Context, pod *v1.Pod) ([]fwk.SignFragment, *fwk.Status) {
	demand := usage.DemandOf(pod, pl.classifier)
	fragments, status := demand.Sign()
	if status != nil {
		return nil, status
	}
	return append(fragments, fwk.SignFragment{Key: fwk.TolerationsSignerName, Value: fwk.TolerationsSigner(pod)}), nil
}
