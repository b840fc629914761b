package oracle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/go-logr/logr"
	cadvisorapi "github.com/google/cadvisor/lib/model"
	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/kubelet/cm/cpumanager"
	cpustate "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/state"
	cputopology "k8s.io/kubernetes/pkg/kubelet/cm/cpumanager/topology"
	"k8s.io/kubernetes/pkg/kubelet/cm/memorymanager"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/kubernetes/pkg/kubelet/cm/topologymanager"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/utils/cpuset"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/test/objects"
)

var quiet = logr.Discard()

// kubelet is the real topology manager over the real static CPU and memory
// policies, which keep their state in memory.
type kubelet struct {
	machine  *machine
	topology topologymanager.Manager
	cpu      cpuProvider
	memory   memoryProvider
	cpuZones cputopology.CPUDetails
}

func startKubelet(t *testing.T, m *machine) *kubelet {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("start the kubelet on %+v: %v", m, err)
		}
	}
	info, reservedCPUs, reservedMemory := m.describe()
	cpus, err := cputopology.Discover(quiet, info)
	must(err)
	k := &kubelet{machine: m, cpuZones: cpus.CPUDetails}
	k.topology, err = topologymanager.NewManager(quiet, info.Topology, m.policy.name, m.policy.scope, nil)
	must(err)

	k.cpu.state, k.memory.state = cpustate.NewMemoryState(quiet), memorystate.NewMemoryState(quiet)
	k.cpu.Policy, err = cpumanager.NewStaticPolicy(quiet, cpus, reservedCPUs.Size(), reservedCPUs, k.topology, nil)
	must(err)
	must(k.cpu.Start(quiet, k.cpu.state))
	k.memory.Policy, err = memorymanager.NewPolicyStatic(quiet, info, reservedMemory, k.topology)
	must(err)
	must(k.memory.Start(quiet, k.memory.state))

	if m.pinsCPUs {
		k.topology.AddHintProvider(quiet, k.cpu)
	}
	if m.pinsMemory {
		k.topology.AddHintProvider(quiet, k.memory)
	}
	return k
}

// describe returns the machine as cAdvisor and the kubelet's flags would.
func (m *machine) describe() (*cadvisorapi.MachineInfo, cpuset.CPUSet, map[int]map[v1.ResourceName]uint64) {
	info := &cadvisorapi.MachineInfo{NumSockets: m.sockets}
	var reservedCPUs []int
	reservedMemory := map[int]map[v1.ResourceName]uint64{}
	for _, z := range m.zones {
		node := cadvisorapi.Node{Id: z.id, Memory: uint64(z.memory + z.hugePages)}
		node.HugePages = []cadvisorapi.HugePagesInfo{{PageSize: gi >> 10, NumPages: uint64(z.hugePages / gi)}}
		for i := range z.cpus {
			if i%m.threads == 0 {
				node.Cores = append(node.Cores, cadvisorapi.Core{Id: info.NumCores, SocketID: z.socket})
			}
			core := &node.Cores[len(node.Cores)-1]
			core.Threads = append(core.Threads, info.NumCores)
			if i < z.reservedCPUs {
				reservedCPUs = append(reservedCPUs, info.NumCores)
			}
			info.NumCores++
		}
		info.Topology = append(info.Topology, node)
		reservedMemory[z.id] = map[v1.ResourceName]uint64{v1.ResourceMemory: uint64(z.reservedMemory)}
	}
	return info, cpuset.New(reservedCPUs...), reservedMemory
}

// admit returns the zones that each container got, or nil if the pod was refused.
func (k *kubelet) admit(pod *v1.Pod) map[string][]int {
	before := k.memory.state.GetMachineState()
	ctx := klog.NewContext(context.Background(), quiet)
	if !k.topology.Admit(ctx, &lifecycle.PodAdmitAttributes{Pod: pod, Operation: lifecycle.AddOperation}).Admit {
		// The scheduler would not have sent the pod, so it must leave no trace.
		k.remove(pod)
		k.memory.state.SetMachineState(before)
		return nil
	}
	placement := map[string][]int{}
	for c := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		cpus, _ := k.cpu.state.GetCPUSet(string(pod.UID), c.Name)
		zones := sets.New(k.cpuZones.KeepOnly(cpus).NUMANodes().List()...)
		for _, block := range k.memory.state.GetMemoryBlocks(string(pod.UID), c.Name) {
			zones.Insert(block.NUMAAffinity...)
		}
		if zones.Len() > 0 {
			placement[c.Name] = sets.List(zones)
		}
	}
	return placement
}

// initialize does what the memory manager does as a pod's app containers start.
func (k *kubelet) initialize(pod *v1.Pod) {
	for _, c := range pod.Spec.InitContainers {
		if !podutil.IsRestartableInitContainer(&c) {
			k.memory.RemoveContainer(quiet, k.memory.state, string(pod.UID), c.Name)
		}
	}
	podutil.UpdatePodCondition(&pod.Status, &v1.PodCondition{Type: v1.PodInitialized, Status: v1.ConditionTrue})
}

func (k *kubelet) remove(pod *v1.Pod) {
	for c := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		_ = k.cpu.RemoveContainer(quiet, k.cpu.state, string(pod.UID), c.Name) // It returns no error.
		k.memory.RemoveContainer(quiet, k.memory.state, string(pod.UID), c.Name)
	}
}

// fullReport lists all that the managers' own state has for these pods.
func (k *kubelet) fullReport(pods []*v1.Pod) *cnr.Topology {
	m := k.machine
	report, position := objects.Zones("node", m.policy.reported), map[int]int{}
	for socket := range m.sockets {
		var allocatables []objects.Resources
		for _, z := range m.zones {
			if z.socket == socket {
				position[z.id] = len(position)
				allocatables = append(allocatables, m.resources(z.cpus-z.reservedCPUs, z.memory-z.reservedMemory, z.hugePages))
			}
		}
		report.Socket(allocatables...)
	}
	for _, z := range m.zones {
		report.With(position[z.id], func(zone *nodev1alpha1.TopologyZone) {
			zone.Name = strconv.Itoa(z.id)
			zone.Resources.Capacity = new(m.resources(z.cpus, z.memory+z.hugePages, z.hugePages).List())
		})
	}
	for _, pod := range pods {
		held := k.held(pod)
		for _, id := range slices.Sorted(maps.Keys(held)) {
			requests := objects.Resources{}
			for name, amount := range held[id] {
				requests[name] = fmt.Sprint(amount)
			}
			report.Listing(position[id], pod, requests)
		}
	}
	return report.Topology()
}

// held returns what a pod holds in each zone, with a block's memory split evenly.
func (k *kubelet) held(pod *v1.Pod) map[int]map[v1.ResourceName]uint64 {
	held := map[int]map[v1.ResourceName]uint64{}
	add := func(zone int, name v1.ResourceName, amount uint64) {
		if held[zone] == nil {
			held[zone] = map[v1.ResourceName]uint64{}
		}
		held[zone][name] += amount
	}
	var cpus cpuset.CPUSet
	for c := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		own, _ := k.cpu.state.GetCPUSet(string(pod.UID), c.Name)
		cpus = cpus.Union(own)
		for _, block := range k.memory.state.GetMemoryBlocks(string(pod.UID), c.Name) {
			parts := uint64(len(block.NUMAAffinity))
			add(block.NUMAAffinity[0], block.Type, block.Size%parts)
			for _, zone := range block.NUMAAffinity {
				add(zone, block.Type, block.Size/parts)
			}
		}
	}
	for _, cpu := range cpus.UnsortedList() {
		add(k.cpuZones[cpu].NUMANodeID, v1.ResourceCPU, 1)
	}
	return held
}

type hints = map[string][]topologymanager.TopologyHint

type cpuProvider struct {
	cpumanager.Policy
	state cpustate.State
}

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

type memoryProvider struct {
	memorymanager.Policy
	state memorystate.State
}

func (p memoryProvider) GetTopologyHints(l klog.Logger, pod *v1.Pod, c *v1.Container, op lifecycle.Operation) hints {
	return p.Policy.GetTopologyHints(l, p.state, pod, c, op)
}

func (p memoryProvider) GetPodTopologyHints(l klog.Logger, pod *v1.Pod, op lifecycle.Operation) hints {
	return p.Policy.GetPodTopologyHints(l, p.state, pod, op)
}

func (p memoryProvider) Allocate(ctx context.Context, pod *v1.Pod, c *v1.Container, op lifecycle.Operation) error {
	return p.Policy.Allocate(ctx, p.state, pod, c, op)
}

func (p memoryProvider) AllocatePod(l klog.Logger, pod *v1.Pod, op lifecycle.Operation) error {
	return p.Policy.AllocatePod(l, p.state, pod, op)
}
