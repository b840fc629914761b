package kubelet

import (
	"errors"

	"github.com/go-logr/logr"
	cadvisorapi "github.com/google/cadvisor/lib/model"
	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	cputopology "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/topology"
	"k8s.io/kubernetes/pkg/kubelet/cm/memorymanager"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/cpuset"
)

var quiet = logr.Discard()

// Config is a machine as cAdvisor sees it, and the kubelet's settings for pinning.
type Config struct {
	Machine              *cadvisorapi.MachineInfo
	Policy, Scope        string
	PinsCPUs, PinsMemory bool
	ReservedCPUs         cpuset.CPUSet
	ReservedMemory       map[int]map[v1.ResourceName]uint64
}

// Managers are the kubelet's own topology, CPU and memory managers. They are not safe for concurrent use.
type Managers struct {
	CPU    CPUManager
	Memory MemoryManager
	CPUs   cputopology.CPUDetails

	topology topologymanager.Manager
}

// NewManagers returns managers that have assigned nothing.
func NewManagers(c Config) (*Managers, error) {
	cpus, cpusErr := cputopology.Discover(quiet, c.Machine)
	topology, err := topologymanager.NewManager(quiet, c.Machine.Topology, c.Policy, c.Scope, nil)
	if err := errors.Join(cpusErr, err); err != nil {
		return nil, err
	}
	m := &Managers{CPUs: cpus.CPUDetails, topology: topology}
	m.CPU.State, m.Memory.State = cpustate.NewMemoryState(quiet), memorystate.NewMemoryState(quiet)
	m.CPU.Policy, err = cpumanager.NewNonePolicy(nil)
	m.Memory.Policy = memorymanager.NewPolicyNone(quiet)
	if c.PinsCPUs {
		m.CPU.Policy, err = cpumanager.NewStaticPolicy(quiet, cpus, c.ReservedCPUs.Size(), c.ReservedCPUs, topology, nil)
	}
	if c.PinsMemory && err == nil {
		m.Memory.Policy, err = memorymanager.NewPolicyStatic(quiet, c.Machine, c.ReservedMemory, topology)
	}
	if err != nil {
		return nil, err
	}
	topology.AddHintProvider(quiet, m.CPU)
	topology.AddHintProvider(quiet, m.Memory)
	return m, errors.Join(m.CPU.Start(quiet, m.CPU.State), m.Memory.Start(quiet, m.Memory.State))
}

// Admit pins the pod's CPUs and memory. A pod that it refuses leaves no trace.
func (m *Managers) Admit(pod *v1.Pod) lifecycle.PodAdmitResult {
	before := m.Memory.State.GetMachineState()
	result := ask(m.topology, pod, nil)
	if !result.Admit {
		m.Remove(pod)
		m.Memory.State.SetMachineState(before)
	}
	return result
}

// EndInitContainers does what the memory manager does as a pod's app containers start.
func (m *Managers) EndInitContainers(pod *v1.Pod) {
	for _, c := range pod.Spec.InitContainers {
		if !podutil.IsRestartableInitContainer(&c) {
			m.Memory.RemoveContainer(quiet, m.Memory.State, string(pod.UID), c.Name)
		}
	}
}

// Remove frees what is pinned to the pod.
func (m *Managers) Remove(pod *v1.Pod) {
	for c := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		_ = m.CPU.RemoveContainer(quiet, m.CPU.State, string(pod.UID), c.Name) // It returns no error.
		m.Memory.RemoveContainer(quiet, m.Memory.State, string(pod.UID), c.Name)
	}
}
