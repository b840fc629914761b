package kubelet

import (
	"context"

	cadvisorapi "github.com/google/cadvisor/lib/model"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/cpuset"

	"github.com/ebb-scheduler/ebb/test/fakenode"
)

// configOf pins CPUs under single-numa-node if the machine has several NUMA nodes, and reserves one CPU on each.
func configOf(machine fakenode.Machine) Config {
	c := Config{Machine: &cadvisorapi.MachineInfo{NumSockets: machine.NUMANodes}, Policy: topologymanager.PolicyNone, Scope: "container"}
	if machine.NUMANodes > 1 {
		c.Policy, c.PinsCPUs = topologymanager.PolicySingleNumaNode, true
	}
	for id := range machine.NUMANodes {
		c.ReservedCPUs = c.ReservedCPUs.Union(cpuset.New(c.Machine.NumCores))
		numa := cadvisorapi.Node{Id: id}
		for range machine.CPUs / machine.NUMANodes {
			numa.Cores = append(numa.Cores, cadvisorapi.Core{Id: c.Machine.NumCores, SocketID: id, Threads: []int{c.Machine.NumCores}})
			c.Machine.NumCores++
		}
		c.Machine.Topology = append(c.Machine.Topology, numa)
	}
	return c
}

func newPredicates(node *v1.Node) lifecycle.PodAdmitHandler {
	return lifecycle.NewPredicateAdmitHandler(
		func(context.Context, bool) (*v1.Node, error) { return node, nil },
		noPreemption{},
		func(*framework.NodeInfo, *lifecycle.PodAdmitAttributes) error { return nil })
}

// admit asks the kubelet's own admit handlers.
func (k *Kubelet) admit(pod *v1.Pod) lifecycle.PodAdmitResult {
	result := k.managers.Admit(pod)
	if result.Admit {
		if result = ask(k.predicates, pod, k.active()); !result.Admit {
			k.managers.Remove(pod)
		}
	}
	return result
}

func ask(handler lifecycle.PodAdmitHandler, pod *v1.Pod, others []*v1.Pod) lifecycle.PodAdmitResult {
	return handler.Admit(klog.NewContext(context.Background(), quiet), &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: others, Operation: lifecycle.AddOperation})
}

// noPreemption is the kubelet's answer for any pod that is not critical.
type noPreemption struct{}

func (noPreemption) HandleAdmissionFailure(_ context.Context, _ *v1.Pod, reasons []lifecycle.PredicateFailureReason, _ lifecycle.Operation) ([]lifecycle.PredicateFailureReason, error) {
	return reasons, nil
}
