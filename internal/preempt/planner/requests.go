package planner

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/preempt"
	"github.com/ebb-scheduler/ebb/internal/qos"
)

// RequestsOf counts a pod as the resource filters do, its slot included.
func RequestsOf(pod *v1.Pod) preempt.Amounts {
	return requestsOf(&framework.PodInfo{Pod: pod})
}

func requestsOf(info fwk.PodInfo) preempt.Amounts {
	native, reclaimed := info.CalculateResource().Resource, qos.Request(info.GetPod())
	requests := make(preempt.Amounts, 0, 3)
	requests.Add(v1.ResourceCPU, native.GetMilliCPU())
	requests.Add(v1.ResourceMemory, native.GetMemory())
	requests.Add(qos.ReclaimedMilliCPU, reclaimed.MilliCPU)
	requests.Add(qos.ReclaimedMemory, reclaimed.Memory)
	requests.Add(v1.ResourceEphemeralStorage, native.GetEphemeralStorage())
	requests.Add(v1.ResourcePods, 1)
	for resource, value := range native.GetScalarResources() {
		if !qos.IsReclaimedResource(resource) {
			requests.Add(resource, value)
		}
	}
	return requests
}
