package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"

	cadvisorapi "github.com/google/cadvisor/lib/model"
	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/cpuset"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	fakekubelet "github.com/ebb-scheduler/ebb/test/fakenode/kubelet"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// kubelet is the real managers on a machine.
type kubelet struct {
	*fakekubelet.Managers
	machine *machine
}

func startKubelet(t *testing.T, m *machine) *kubelet {
	config := fakekubelet.Config{Policy: m.policy.name, Scope: m.policy.scope, PinsCPUs: m.pinsCPUs, PinsMemory: m.pinsMemory}
	config.Machine, config.ReservedCPUs, config.ReservedMemory = m.describe()
	managers, err := fakekubelet.NewManagers(config)
	if err != nil {
		t.Fatalf("start the kubelet on %+v: %v", m, err)
	}
	return &kubelet{managers, m}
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
	if !k.Admit(pod).Admit {
		return nil
	}
	placement := map[string][]int{}
	for c := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		cpus, _ := k.CPU.State.GetCPUSet(string(pod.UID), c.Name)
		zones := sets.New(k.CPUs.KeepOnly(cpus).NUMANodes().List()...)
		for _, block := range k.Memory.State.GetMemoryBlocks(string(pod.UID), c.Name) {
			zones.Insert(block.NUMAAffinity...)
		}
		if zones.Len() > 0 {
			placement[c.Name] = sets.List(zones)
		}
	}
	return placement
}

func (k *kubelet) initialize(pod *v1.Pod) {
	k.EndInitContainers(pod)
	podutil.UpdatePodCondition(&pod.Status, &v1.PodCondition{Type: v1.PodInitialized, Status: v1.ConditionTrue})
}

// fullReport lists all that the managers' own state has for these pods.
func (k *kubelet) fullReport(pods []*v1.Pod) *report.Topology {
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
		own, _ := k.CPU.State.GetCPUSet(string(pod.UID), c.Name)
		cpus = cpus.Union(own)
		for _, block := range k.Memory.State.GetMemoryBlocks(string(pod.UID), c.Name) {
			parts := uint64(len(block.NUMAAffinity))
			add(block.NUMAAffinity[0], block.Type, block.Size%parts)
			for _, zone := range block.NUMAAffinity {
				add(zone, block.Type, block.Size/parts)
			}
		}
	}
	for _, cpu := range cpus.UnsortedList() {
		add(k.CPUs[cpu].NUMANodeID, v1.ResourceCPU, 1)
	}
	return held
}
