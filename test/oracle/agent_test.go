package oracle

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/utils/cpuset"

	agentkubelet "github.com/ebb-scheduler/ebb/internal/agent/kubelet"
	"github.com/ebb-scheduler/ebb/internal/agent/zones"
	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/test/objects"
)

// agentReport returns what ebb's agent makes of the kubelet's pod-resources API.
func (k *kubelet) agentReport(pods []*v1.Pod) *cnr.Topology {
	var nodes []zones.NUMANode
	for _, z := range k.machine.zones {
		nodes = append(nodes, zones.NUMANode{ID: z.id, Socket: z.socket, CPUs: k.cpuZones.CPUsInNUMANodes(z.id), MemoryBytes: z.memory + z.hugePages})
	}
	report := objects.CNR("node", nil)
	report.Status.TopologyPolicy = zones.Policy(k.machine.policy.name, k.machine.policy.scope)
	report.Status.TopologyZone = zones.Build(nodes, agentkubelet.Assignments(k.allocatable(), k.list(pods)), report.Status.TopologyPolicy, pods)

	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(report)
	utilruntime.Must(err)
	return &cnr.Parse(&unstructured.Unstructured{Object: fields}).Topology
}

func (k *kubelet) allocatable() *podresourcesv1.AllocatableResourcesResponse {
	response := &podresourcesv1.AllocatableResourcesResponse{}
	if k.machine.pinsCPUs {
		response.CpuIds = cpuIDs(k.cpu.GetAllocatableCPUs(k.cpu.state))
	}
	if k.machine.pinsMemory {
		response.Memory = memoryBlocks(k.memory.GetAllocatableMemory(k.memory.state))
	}
	return response
}

// list leaves out plain init containers, as the API does.
func (k *kubelet) list(pods []*v1.Pod) *podresourcesv1.ListPodResourcesResponse {
	response := &podresourcesv1.ListPodResourcesResponse{}
	for _, pod := range pods {
		entry := &podresourcesv1.PodResources{Namespace: pod.Namespace, Name: pod.Name}
		for c, kind := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
			if kind == podutil.InitContainers && !podutil.IsRestartableInitContainer(c) {
				continue
			}
			cpus, _ := k.cpu.state.GetCPUSet(string(pod.UID), c.Name)
			entry.Containers = append(entry.Containers, &podresourcesv1.ContainerResources{
				CpuIds: cpuIDs(cpus), Memory: memoryBlocks(k.memory.state.GetMemoryBlocks(string(pod.UID), c.Name)),
			})
		}
		response.PodResources = append(response.PodResources, entry)
	}
	return response
}

func cpuIDs(cpus cpuset.CPUSet) (ids []int64) {
	for _, id := range cpus.UnsortedList() {
		ids = append(ids, int64(id))
	}
	return ids
}

func memoryBlocks(blocks []memorystate.Block) (listed []*podresourcesv1.ContainerMemory) {
	for _, block := range blocks {
		topology := &podresourcesv1.TopologyInfo{}
		for _, id := range block.NUMAAffinity {
			topology.Nodes = append(topology.Nodes, &podresourcesv1.NUMANode{ID: int64(id)})
		}
		listed = append(listed, &podresourcesv1.ContainerMemory{MemoryType: string(block.Type), Size: block.Size, Topology: topology})
	}
	return listed
}
