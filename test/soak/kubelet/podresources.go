package kubelet

import (
	"context"

	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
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
	response := &podresourcesv1.ListPodResourcesResponse{}
	for _, pod := range p.active() {
		entry := &podresourcesv1.PodResources{Namespace: pod.Namespace, Name: pod.Name}
		for _, c := range pod.Spec.Containers {
			cpus, _ := p.admission.cpus.state.GetCPUSet(string(pod.UID), c.Name)
			entry.Containers = append(entry.Containers, &podresourcesv1.ContainerResources{Name: c.Name, CpuIds: ids(cpus)})
		}
		response.PodResources = append(response.PodResources, entry)
	}
	return response, nil
}

func (p podResources) GetAllocatableResources(context.Context, *podresourcesv1.AllocatableResourcesRequest) (*podresourcesv1.AllocatableResourcesResponse, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return &podresourcesv1.AllocatableResourcesResponse{CpuIds: ids(p.admission.cpus.GetAllocatableCPUs(p.admission.cpus.state))}, nil
}

func ids(cpus cpuset.CPUSet) (list []int64) {
	for _, id := range cpus.List() {
		list = append(list, int64(id))
	}
	return list
}
