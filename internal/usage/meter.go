package usage

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/ebb-scheduler/ebb/internal/nodememo"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/saturate"
	"github.com/ebb-scheduler/ebb/internal/scoring"
)

// Counting says what a container that omits a request counts as in a score.
type Counting int

const (
	// Plain counts it as nothing.
	Plain Counting = iota
	// Padded counts it as a nominal amount, so that such pods do not all pile onto one node.
	Padded
)

// LoadBuffer is room on the stack for the loads of any usual list of resources.
type LoadBuffer [16]scoring.Load

// A Meter measures nodes for one plugin. It is safe for concurrent use.
type Meter struct {
	classifier        qos.Classifier
	counting          Counting
	native, reclaimed []weighted
	memo              nodememo.Memo[struct{}, held]
}

type weighted struct {
	name   v1.ResourceName
	weight int64
}

// held is what a node's pods request of lent capacity.
type held struct {
	plain, padded qos.Amounts
	// The NodeInfo pads reclaimed pods with this much native CPU and memory, as
	// they request none. It is taken out again: they run in lent capacity.
	nativePadding struct{ milliCPU, memory int64 }
}

// NewMeter returns a meter that scores on these resources. It leaves out those
// that are in the wrong list, and counts a repeated one once, by its last weight.
func NewMeter(classifier qos.Classifier, counting Counting, native, reclaimed []schedulerconfig.ResourceSpec) *Meter {
	return &Meter{classifier: classifier, counting: counting, native: distinct(native, false), reclaimed: distinct(reclaimed, true)}
}

func distinct(specs []schedulerconfig.ResourceSpec, reclaimed bool) []weighted {
	var list []weighted
	for _, spec := range specs {
		name := qos.CurrentName(v1.ResourceName(spec.Name))
		if qos.IsReclaimedResource(name) == reclaimed {
			list = slices.DeleteFunc(list, func(w weighted) bool { return w.name == name })
			list = append(list, weighted{name, spec.Weight})
		}
	}
	return list
}

// Borrowed returns the lent capacity that the node's pods request, whatever
// their level or scheduler.
func (m *Meter) Borrowed(node fwk.NodeInfo) qos.Amounts {
	return m.held(node).plain
}

func (m *Meter) held(node fwk.NodeInfo) held {
	return m.memo.Get(node, struct{}{}, func() held { return heldBy(node, m.classifier, m.counting) })
}

// heldBy adds up the pods rather than read the NodeInfo's sums, which know no
// padding and wrap on huge quantities.
func heldBy(node fwk.NodeInfo, classifier qos.Classifier, counting Counting) (sum held) {
	for _, info := range node.GetPods() {
		pod := info.GetPod()
		request := qos.Request(pod)
		sum.plain = sum.plain.Plus(request)
		if counting == Padded && classifier.BoundLevel(pod) == qos.Reclaimed {
			request = qos.PaddedRequest(pod)
			native := info.CalculateResource()
			sum.nativePadding.milliCPU += native.Non0CPU - native.Resource.GetMilliCPU()
			sum.nativePadding.memory += native.Non0Mem - native.Resource.GetMemory()
		}
		sum.padded = sum.padded.Plus(request)
	}
	return sum
}

// Loads returns how full the node would be with the pod: its lent capacity for
// a reclaimed pod, its own for any other. ok is false for a reclaimed pod on a
// node that makes no valid offer.
func (m *Meter) Loads(buffer *LoadBuffer, pod *Demand, node fwk.NodeInfo, offers Offers) (loads []scoring.Load, ok bool) {
	var held held
	if pod.Level != qos.Reclaimed {
		if m.counting == Padded {
			held = m.held(node)
		}
		return m.nativeLoads(buffer, pod, sums{node.GetAllocatable(), node.GetRequested(), node.GetNonZeroRequested()}, &held), true
	}
	offer, reason := offers.Of(node.Node().Name)
	if reason != "" {
		return nil, false
	}
	held = m.held(node)
	return m.lentLoads(buffer, pod, offer, &held), true
}

func (m *Meter) lentLoads(buffer *LoadBuffer, pod *Demand, offer qos.Amounts, held *held) []scoring.Load {
	requested := held.plain.Plus(pod.Reclaimed)
	if m.counting == Padded {
		requested = held.padded.Plus(pod.padded)
	}
	loads := buffer[:0]
	for _, resource := range m.reclaimed {
		loads = appendLoad(loads, requested.Of(resource.name), offer.Of(resource.name), resource.weight)
	}
	return loads
}

// sums are a NodeInfo's.
type sums struct{ allocatable, requested, nonZeroRequested fwk.Resource }

func (m *Meter) nativeLoads(buffer *LoadBuffer, pod *Demand, node sums, held *held) []scoring.Load {
	loads := buffer[:0]
	for _, resource := range m.native {
		used, request, allocatable := m.nativeAmounts(resource.name, &pod.native, &node, held)
		loads = appendLoad(loads, saturate.Add(used, request), allocatable, resource.weight)
	}
	return loads
}

func (m *Meter) nativeAmounts(name v1.ResourceName, pod *fwk.PodResource, node *sums, held *held) (used, request, allocatable int64) {
	switch {
	case name == v1.ResourceCPU && m.counting == Padded:
		return node.nonZeroRequested.GetMilliCPU() - held.nativePadding.milliCPU, pod.Non0CPU, node.allocatable.GetMilliCPU()
	case name == v1.ResourceMemory && m.counting == Padded:
		return node.nonZeroRequested.GetMemory() - held.nativePadding.memory, pod.Non0Mem, node.allocatable.GetMemory()
	}
	request = Amount(pod.Resource, name)
	if request == 0 && name != v1.ResourceCPU && name != v1.ResourceMemory && name != v1.ResourceEphemeralStorage {
		return 0, 0, 0 // A device that the pod does not use says nothing about where it belongs.
	}
	return Amount(node.requested, name), request, Amount(node.allocatable, name)
}

// appendLoad leaves out a resource that the node does not have.
func appendLoad(loads []scoring.Load, requested, allocatable, weight int64) []scoring.Load {
	if allocatable <= 0 {
		return loads
	}
	return append(loads, scoring.Load{Requested: min(requested, allocatable), Allocatable: allocatable, Weight: weight})
}
