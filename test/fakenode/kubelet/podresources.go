package kubelet

import (
	"context"

	v1 "k8s.io/api/core/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	memorystate "k8s.io/kubernetes/pkg/kubelet/cm/memorymanager/state"
	"k8s.io/utils/cpuset"
)

// podResources tells the agent what the CPU manager has pinned.
type podResources struct {
	podresourcesv1.UnimplementedPodResourcesListerServer
	*Kubelet
}

func (p podResources) List(context.Context, *podresourcesv1.ListPodResourcesRequest) (*podresourcesv1.ListPodResourcesResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.managers.List(p.active()), nil
}

func (p podResources) GetAllocatableResources(context.Context, *podresourcesv1.AllocatableResourcesRequest) (*podresourcesv1.AllocatableResourcesResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.managers.Allocatable(), nil
}

// Allocatable is the answer of the pod-resources API about what can be pinned.
func (m *Managers) Allocatable() *podresourcesv1.AllocatableResourcesResponse {
	return &podresourcesv1.AllocatableResourcesResponse{
		CpuIds: cpuIDs(m.CPU.GetAllocatableCPUs(m.CPU.State)), Memory: memoryBlocks(m.Memory.GetAllocatableMemory(m.Memory.State)),
	}
}

// List is the answer of the pod-resources API for these pods. It leaves out plain init containers, as the API does.
func (m *Managers) List(pods []*v1.Pod) *podresourcesv1.ListPodResourcesResponse {
	response := &podresourcesv1.ListPodResourcesResponse{}
	for _, pod := range pods {
		entry := &podresourcesv1.PodResources{Namespace: pod.Namespace, Name: pod.Name}
		for c, kind := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
			if kind == podutil.InitContainers && !podutil.IsRestartableInitContainer(c) {
				continue
			}
			cpus, _ := m.CPU.State.GetCPUSet(string(pod.UID), c.Name)
			entry.Containers = append(entry.Containers, &podresourcesv1.ContainerResources{
				Name: c.Name, CpuIds: cpuIDs(cpus), Memory: memoryBlocks(m.Memory.State.GetMemoryBlocks(string(pod.UID), c.Name)),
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
