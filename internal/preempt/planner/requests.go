package planner

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/preempt"
)

// RequestsOf counts a pod as the resource filters do, its slot included.
func RequestsOf(pod *v1.Pod) preempt.Amounts {
	return requestsOf(&framework.PodInfo{Pod: pod})
}
