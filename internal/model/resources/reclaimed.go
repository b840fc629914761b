package resources

import (
	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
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
	defaultMilliCPURequest = 100
	defaultMemoryRequest   = 200 << 20
)

// ReclaimedNames lists the reclaimed resources, under both their names.
func ReclaimedNames() [4]v1.ResourceName {
	return [...]v1.ResourceName{ReclaimedMilliCPU, ReclaimedMemory, LegacyReclaimedMilliCPU, LegacyReclaimedMemory}
}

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

// IsReclaimed reports whether name is a reclaimed resource, under either name.
func IsReclaimed(name v1.ResourceName) bool {
	name = CurrentName(name)
	return name == ReclaimedMilliCPU || name == ReclaimedMemory
}

// ReclaimedRequests returns the pod's reclaimed request, both names added up.
func ReclaimedRequests(pod *v1.Pod) Amounts {
	return request(pod, Amounts{})
}

// NonZeroReclaimedRequests is ReclaimedRequests with a nominal amount for each container that omits
// a resource, so that pods without requests still spread.
func NonZeroReclaimedRequests(pod *v1.Pod) Amounts {
	return request(pod, Amounts{defaultMilliCPURequest, defaultMemoryRequest})
}

// ReclaimedRequestsByName returns the pod's request under each of ReclaimedNames, as the kubelet counts it.
func ReclaimedRequestsByName(pod *v1.Pod) (byName [4]int64) {
	for i, name := range ReclaimedNames() {
		byName[i] = requestUnder(pod, name)
	}
	return byName
}

func request(pod *v1.Pod, defaults Amounts) Amounts {
	return Amounts{
		MilliCPU: aliasedTotal(pod, ReclaimedMilliCPU, LegacyReclaimedMilliCPU, defaults.MilliCPU),
		Memory:   aliasedTotal(pod, ReclaimedMemory, LegacyReclaimedMemory, defaults.Memory),
	}
}

func aliasedTotal(pod *v1.Pod, current, legacy v1.ResourceName, defaults int64) int64 {
	currentTotal := total(pod, func(r *v1.ResourceRequirements) int64 {
		q, ok := r.Requests[current]
		if !ok && defaults > 0 {
			if _, ok := r.Requests[legacy]; !ok {
				return defaults
			}
		}
		return Value(q)
	})
	return SaturatingAdd(SaturatingAdd(currentTotal, Value(pod.Spec.Overhead[current])), requestUnder(pod, legacy))
}

func requestUnder(pod *v1.Pod, name v1.ResourceName) int64 {
	return SaturatingAdd(total(pod, func(r *v1.ResourceRequirements) int64 { return Value(r.Requests[name]) }), Value(pod.Spec.Overhead[name]))
}

// total combines containers as upstream's PodRequests does. It exists because
// that function allocates and lets sums wrap.
func total(pod *v1.Pod, amount func(*v1.ResourceRequirements) int64) int64 {
	var running, peak int64
	for i := range pod.Spec.InitContainers {
		c := &pod.Spec.InitContainers[i]
		withContainer := SaturatingAdd(running, amount(&c.Resources))
		peak = max(peak, withContainer)
		if c.RestartPolicy != nil && *c.RestartPolicy == v1.ContainerRestartPolicyAlways {
			running = withContainer
		}
	}
	for i := range pod.Spec.Containers {
		running = SaturatingAdd(running, amount(&pod.Spec.Containers[i].Resources))
	}
	return max(running, peak)
}
