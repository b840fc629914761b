package usage

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/scoring"
)

// A Gauge is what decides about most pods on a node, gathered from its NodeInfo
// and its report. Finding these figures takes far longer than judging by them,
// so whoever judges a node for many pods reads its gauge once.
type Gauge struct {
	// Offer is what the node lends, if it makes a valid offer.
	Offer qos.Amounts
	Lends bool
	// Reported is whether the node has a report, and the next two what that says.
	Reported, Tainted, MayAlign bool

	held                                     held
	allocatable, requested, nonZeroRequested framework.Resource
}

// GaugeOf reads a node.
func GaugeOf(node fwk.NodeInfo, offers Offers, classifier qos.Classifier) Gauge {
	offer, noOffer := offers.Of(node.Node().Name)
	g := Gauge{
		Offer: offer, Lends: noOffer == "", held: heldBy(node, classifier, Padded),
		allocatable: sumsOf(node.GetAllocatable()), requested: sumsOf(node.GetRequested()), nonZeroRequested: sumsOf(node.GetNonZeroRequested()),
	}
	if report := offers.Reports.Get(node.Node().Name); report != nil {
		g.Reported, g.Tainted, g.MayAlign = true, len(report.Taints) > 0, report.Topology.Alignment != cnr.Unaligned
	}
	return g
}

func sumsOf(r fwk.Resource) framework.Resource {
	return framework.Resource{MilliCPU: r.GetMilliCPU(), Memory: r.GetMemory(), EphemeralStorage: r.GetEphemeralStorage(), ScalarResources: r.GetScalarResources()}
}

// Borrowed is Meter.Borrowed.
func (g *Gauge) Borrowed() qos.Amounts { return g.held.plain }

// GaugedLoads is Loads.
func (m *Meter) GaugedLoads(buffer *LoadBuffer, pod *Demand, g *Gauge) (loads []scoring.Load, ok bool) {
	switch {
	case pod.Level != qos.Reclaimed:
		return m.nativeLoads(buffer, pod, sums{&g.allocatable, &g.requested, &g.nonZeroRequested}, &g.held), true
	case g.Lends:
		return m.lentLoads(buffer, pod, g.Offer, &g.held), true
	default:
		return nil, false
	}
}

// A Sight is what a plugin can tell from a gauge.
type Sight uint8

const (
	// Unsure leaves the node to Filter and Score.
	Unsure Sight = iota
	// Passes means that Filter would pass the node, and Score give it that score.
	Passes
	// Refuses means that Filter would reject the node.
	Refuses
)

// A Glance judges nodes for one pod, in one scheduling cycle.
type Glance func(*Gauge) (sight Sight, score int64)

// A Glancer is a plugin that can judge most nodes by their gauges alone.
type Glancer interface {
	// Glance is for a pod that has no node yet and has passed PreFilter.
	Glance(fwk.CycleState, *v1.Pod) Glance
}
