package qos

import (
	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/saturate"
)

// The reclaimed resources. The legacy names are aliases of the current ones.
const (
	ReclaimedMilliCPU = consts.ReclaimedResourceMilliCPU
	ReclaimedMemory   = consts.ReclaimedResourceMemory

	LegacyReclaimedMilliCPU v1.ResourceName = "katalyst.kubewharf.io/reclaimed_millicpu"
	LegacyReclaimedMemory   v1.ResourceName = "katalyst.kubewharf.io/reclaimed_memory"
)

// What a container that omits a reclaimed resource counts as in scores. These
// are upstream's figures for native resources.
const (
	paddingMilliCPU = 100
	paddingMemory   = 200 << 20
)

// CurrentName returns the current name of a legacy one, and any other unchanged.
func CurrentName(name v1.ResourceName) v1.ResourceName {
	switch name {
	case LegacyReclaimedMilliCPU:
		return ReclaimedMilliCPU
	case LegacyReclaimedMemory:
		return ReclaimedMemory
	default:
		return name
	}
}

// IsReclaimedResource reports whether name is a reclaimed resource, under either name.
func IsReclaimedResource(name v1.ResourceName) bool {
	name = CurrentName(name)
	return name == ReclaimedMilliCPU || name == ReclaimedMemory
}

// Amounts are non-negative quantities of the two reclaimed resources.
type Amounts struct {
	MilliCPU int64
	Memory   int64 // bytes
}

// IsZero reports whether both amounts are 0.
func (a Amounts) IsZero() bool { return a == Amounts{} }

// Plus returns the saturating sum.
func (a Amounts) Plus(b Amounts) Amounts {
	return Amounts{saturate.Add(a.MilliCPU, b.MilliCPU), saturate.Add(a.Memory, b.Memory)}
}

// Within reports whether neither amount exceeds limit's.
func (a Amounts) Within(limit Amounts) bool {
	return a.MilliCPU <= limit.MilliCPU && a.Memory <= limit.Memory
}

// Of returns the amount of the resource with that current name, or 0.
func (a Amounts) Of(name v1.ResourceName) int64 {
	switch name {
	case ReclaimedMilliCPU:
		return a.MilliCPU
	case ReclaimedMemory:
		return a.Memory
	default:
		return 0
	}
}

// Request returns the pod's reclaimed request, both names added up.
func Request(pod *v1.Pod) Amounts {
	return request(pod, Amounts{})
}

// PaddedRequest is Request with a nominal amount for each container that omits
// a resource, so that pods without requests still spread.
func PaddedRequest(pod *v1.Pod) Amounts {
	return request(pod, Amounts{paddingMilliCPU, paddingMemory})
}

func request(pod *v1.Pod, padding Amounts) Amounts {
	return Amounts{
		MilliCPU: aliasedTotal(pod, ReclaimedMilliCPU, LegacyReclaimedMilliCPU, padding.MilliCPU),
		Memory:   aliasedTotal(pod, ReclaimedMemory, LegacyReclaimedMemory, padding.Memory),
	}
}

func aliasedTotal(pod *v1.Pod, current, legacy v1.ResourceName, padding int64) int64 {
	currentTotal := total(pod, func(requests v1.ResourceList) int64 {
		q, ok := requests[current]
		if !ok && padding > 0 {
			if _, ok := requests[legacy]; !ok {
				return padding
			}
		}
		return saturate.Value(q)
	})
	legacyTotal := total(pod, func(requests v1.ResourceList) int64 { return saturate.Value(requests[legacy]) })
	overhead := saturate.Add(saturate.Value(pod.Spec.Overhead[current]), saturate.Value(pod.Spec.Overhead[legacy]))
	return saturate.Add(saturate.Add(currentTotal, legacyTotal), overhead)
}

// total combines containers as upstream's PodRequests does. It exists because
// that function allocates and lets sums wrap.
func total(pod *v1.Pod, amount func(v1.ResourceList) int64) int64 {
	var running, peak int64
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		withContainer := saturate.Add(running, amount(c.Resources.Requests))
		peak = max(peak, withContainer)
		if c.RestartPolicy != nil && *c.RestartPolicy == v1.ContainerRestartPolicyAlways {
			running = withContainer
		}
	}
	for i := range pod.Spec.Containers {
		running = saturate.Add(running, amount(pod.Spec.Containers[i].Resources.Requests))
	}
	return max(running, peak)
}
