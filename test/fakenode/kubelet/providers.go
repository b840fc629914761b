package kubelet

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/memorymanager"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
)

type hints = map[string][]topologymanager.TopologyHint

// A CPUManager is the kubelet's, without its checkpoint file and container runtime.
type CPUManager struct {
	cpumanager.Policy
	State cpustate.State
}

func (p CPUManager) GetTopologyHints(l klog.Logger, pod *v1.Pod, c *v1.Container, op lifecycle.Operation) hints {
	return p.Policy.GetTopologyHints(l, p.State, pod, c, op)
}

func (p CPUManager) GetPodTopologyHints(l klog.Logger, pod *v1.Pod, op lifecycle.Operation) hints {
	return p.Policy.GetPodTopologyHints(l, p.State, pod, op)
}

func (p CPUManager) Allocate(_ context.Context, pod *v1.Pod, c *v1.Container, op lifecycle.Operation) error {
	return p.Policy.Allocate(quiet, p.State, pod, c, op)
}

func (p CPUManager) AllocatePod(l klog.Logger, pod *v1.Pod, op lifecycle.Operation) error {
	return p.Policy.AllocatePod(l, p.State, pod, op)
}

// A MemoryManager is the kubelet's, without its checkpoint file and container runtime.
type MemoryManager struct {
	memorymanager.Policy
	State memorystate.State
}

func (p MemoryManager) GetTopologyHints(l klog.Logger, pod *v1.Pod, c *v1.Container, op lifecycle.Operation) hints {
	return p.Policy.GetTopologyHints(l, p.State, pod, c, op)
}

func (p MemoryManager) GetPodTopologyHints(l klog.Logger, pod *v1.Pod, op lifecycle.Operation) hints {
	return p.Policy.GetPodTopologyHints(l, p.State, pod, op)
}

func (p MemoryManager) Allocate(ctx context.Context, pod *v1.Pod, c *v1.Container, op lifecycle.Operation) error {
	return p.Policy.Allocate(ctx, p.State, pod, c, op)
}

func (p MemoryManager) AllocatePod(l klog.Logger, pod *v1.Pod, op lifecycle.Operation) error {
	return p.Policy.AllocatePod(l, p.State, pod, op)
}
