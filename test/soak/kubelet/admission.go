package kubelet

import (
	"context"
	"errors"

	"github.com/go-logr/logr"
	cadvisorapi "github.com/google/cadvisor/lib/model"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	cputopology "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/topology"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/cpuset"

	"github.com/ebb-scheduler/ebb/test/simnode"
)

var quiet = logr.Discard()

// admission is the kubelet's own admit handlers: the topology manager over the
// static CPU policy, if the machine has several NUMA nodes, and the predicates.
type admission struct {
	topology, predicates lifecycle.PodAdmitHandler
	cpus                 cpuProvider
}

func newAdmission(machine simnode.Machine, node *v1.Node) (*admission, error) {
	a := &admission{cpus: cpuProvider{state: cpustate.NewMemoryState(quiet)}}
	a.predicates = lifecycle.NewPredicateAdmitHandler(
		func(context.Context, bool) (*v1.Node, error) { return node, nil },
		noPreemption{},
		func(*framework.NodeInfo, *lifecycle.PodAdmitAttributes) error { return nil })

	info := &cadvisorapi.MachineInfo{NumSockets: machine.NUMANodes}
	var reserved []int
	for zone := range machine.NUMANodes {
		reserved = append(reserved, info.NumCores)
		numa := cadvisorapi.Node{Id: zone}
		for range machine.CPUs / machine.NUMANodes {
			numa.Cores = append(numa.Cores, cadvisorapi.Core{Id: info.NumCores, SocketID: zone, Threads: []int{info.NumCores}})
			info.NumCores++
		}
		info.Topology = append(info.Topology, numa)
	}
	layout, layoutErr := cputopology.Discover(quiet, info)
	manager, managerErr := topologymanager.NewManager(quiet, info.Topology, topologyPolicy(machine), "container", nil)
	err := errors.Join(layoutErr, managerErr)
	if err != nil {
		return nil, err
	}
	if topologyPolicy(machine) == topologymanager.PolicyNone {
		a.cpus.Policy, err = cpumanager.NewNonePolicy(nil)
	} else {
		a.cpus.Policy, err = cpumanager.NewStaticPolicy(quiet, layout, len(reserved), cpuset.New(reserved...), manager, nil)
	}
	if err != nil {
		return nil, err
	}
	manager.AddHintProvider(quiet, a.cpus)
	a.topology = manager
	return a, a.cpus.Start(quiet, a.cpus.state)
}

func topologyPolicy(machine simnode.Machine) string {
	if machine.NUMANodes > 1 {
		return topologymanager.PolicySingleNumaNode
	}
	return topologymanager.PolicyNone
}

// admit pins the pod's CPUs, if it is admitted.
func (a *admission) admit(pod *v1.Pod, others []*v1.Pod) lifecycle.PodAdmitResult {
	result := ask(a.topology, pod, others)
	if result.Admit {
		result = ask(a.predicates, pod, others)
	}
	if !result.Admit {
		a.release(pod)
	}
	return result
}

func ask(handler lifecycle.PodAdmitHandler, pod *v1.Pod, others []*v1.Pod) lifecycle.PodAdmitResult {
	return handler.Admit(klog.NewContext(context.Background(), quiet), &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: others, Operation: lifecycle.AddOperation})
}

func (a *admission) release(pod *v1.Pod) {
	for _, c := range pod.Spec.Containers {
		_ = a.cpus.RemoveContainer(quiet, a.cpus.state, string(pod.UID), c.Name) // It returns no error.
	}
}

// noPreemption is the kubelet's answer for any pod that is not critical.
type noPreemption struct{}

func (noPreemption) HandleAdmissionFailure(_ context.Context, _ *v1.Pod, reasons []lifecycle.PredicateFailureReason, _ lifecycle.Operation) ([]lifecycle.PredicateFailureReason, error) {
	return reasons, nil
}

// cpuProvider is the CPU manager without its checkpoint file and container runtime.
type cpuProvider struct {
	cpumanager.Policy
	state cpustate.State
}

type hints = map[string][]topologymanager.TopologyHint

func (p cpuProvider) GetTopologyHints(l klog.Logger, pod *v1.Pod, c *v1.Container, op lifecycle.Operation) hints {
	return p.Policy.GetTopologyHints(l, p.state, pod, c, op)
}

func (p cpuProvider) GetPodTopologyHints(l klog.Logger, pod *v1.Pod, op lifecycle.Operation) hints {
	return p.Policy.GetPodTopologyHints(l, p.state, pod, op)
}

func (p cpuProvider) Allocate(_ context.Context, pod *v1.Pod, c *v1.Container, op lifecycle.Operation) error {
	return p.Policy.Allocate(quiet, p.state, pod, c, op)
}

func (p cpuProvider) AllocatePod(l klog.Logger, pod *v1.Pod, op lifecycle.Operation) error {
	return p.Policy.AllocatePod(l, p.state, pod, op)
}
