package usage

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/scoring"
)

// RequestMode says what a container that omits a request counts as in a score.
type RequestMode int

const (
	// Actual counts it as nothing.
	Actual RequestMode = iota
	// NonZero counts it as a nominal amount, so that such pods do not all pile onto one node.
	NonZero
)

// LoadBuffer is room on the stack for the loads of any usual list of resources.
type LoadBuffer [8]scoring.Load

// A Calculator measures nodes for one plugin. It is safe for concurrent use.
type Calculator struct {
	mode              RequestMode
	native, reclaimed []weighted
}

type weighted struct {
	name   v1.ResourceName
	weight int64
}

// NewCalculator returns a calculator that scores on these resources. It leaves out those
// that are in the wrong list, and counts a repeated one once, by its last weight.
func NewCalculator(mode RequestMode, native, reclaimed []schedulerconfig.ResourceSpec) *Calculator {
	return &Calculator{mode: mode, native: distinct(native, false), reclaimed: distinct(reclaimed, true)}
}

func distinct(specs []schedulerconfig.ResourceSpec, reclaimed bool) []weighted {
	var list []weighted
	for _, spec := range specs {
		name := resources.CurrentName(v1.ResourceName(spec.Name))
		if resources.IsReclaimed(name) == reclaimed {
			list = slices.DeleteFunc(list, func(w weighted) bool { return w.name == name })
			list = append(list, weighted{name, spec.Weight})
		}
	}
	return list
}

// Loads returns how full the node would be with the pod: its lent capacity for
// a reclaimed pod, its own for any other. ok is false for a reclaimed pod on a
// node that makes no valid offer.
func (m *Calculator) Loads(buffer *LoadBuffer, pod *PodRequests, node *NodeSummary) (loads []scoring.Load, ok bool) {
	switch {
	case !pod.IsReclaimed:
		return m.nativeLoads(buffer[:0], pod, node), true
	case node.NoOffer == "":
		return m.lentLoads(buffer[:0], pod, node), true
	default:
		return nil, false
	}
}

func (m *Calculator) lentLoads(loads []scoring.Load, pod *PodRequests, node *NodeSummary) []scoring.Load {
	requested := node.Borrowed().Plus(pod.Reclaimed)
	if m.mode == NonZero {
		requested = node.reclaimedRequests().nonZero.Plus(pod.nonZero)
	}
	for _, resource := range m.reclaimed {
		loads = appendLoad(loads, requested.Of(resource.name), node.Offer.Of(resource.name), resource.weight)
	}
	return loads
}

func (m *Calculator) nativeLoads(loads []scoring.Load, pod *PodRequests, node *NodeSummary) []scoring.Load {
	for _, resource := range m.native {
		used, request, allocatable := m.nativeAmounts(resource.name, pod, node)
		loads = appendLoad(loads, resources.SaturatingAdd(used, request), allocatable, resource.weight)
	}
	return loads
}

func (m *Calculator) nativeAmounts(name v1.ResourceName, pod *PodRequests, node *NodeSummary) (used, request, allocatable int64) {
	switch {
	case name == v1.ResourceCPU && m.mode == NonZero:
		return node.nonZeroRequested.milliCPU - node.reclaimedRequests().nativeDefaults.milliCPU, pod.native.Non0CPU, node.allocatable.milliCPU
	case name == v1.ResourceMemory && m.mode == NonZero:
		return node.nonZeroRequested.memory - node.reclaimedRequests().nativeDefaults.memory, pod.native.Non0Mem, node.allocatable.memory
	}
	request = AmountIn(pod.native.Resource, name)
	if request == 0 && name != v1.ResourceCPU && name != v1.ResourceMemory && name != v1.ResourceEphemeralStorage {
		return 0, 0, 0 // A device that the pod does not use says nothing about where it belongs.
	}
	return node.requested.of(name), request, node.allocatable.of(name)
}

// appendLoad leaves out a resource that the node does not have.
func appendLoad(loads []scoring.Load, requested, allocatable, weight int64) []scoring.Load {
	if allocatable <= 0 {
		return loads
	}
	return append(loads, scoring.Load{Requested: min(requested, allocatable), Allocatable: allocatable, Weight: weight})
}
