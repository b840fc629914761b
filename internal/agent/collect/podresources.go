package collect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
	"k8s.io/utils/cpuset"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

const (
	callTimeout = 10 * time.Second
	// maxMessageSize is what the kubelet's own clients of this API accept.
	maxMessageSize = 16 << 20
)

// ReadAssignments asks the pod-resources API what the kubelet can pin and has
// pinned. It connects anew each time, as a restarted kubelet has a new socket.
func ReadAssignments(ctx context.Context, socket string) (*sample.Assignments, error) {
	if socket == "" {
		return nil, errors.New("no socket is named")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := grpc.NewClient("unix:"+socket,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageSize)))
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", socket, err)
	}
	defer conn.Close()

	client := podresourcesv1.NewPodResourcesListerClient(conn)
	allocatable, err := client.GetAllocatableResources(ctx, &podresourcesv1.AllocatableResourcesRequest{})
	if err != nil {
		return nil, fmt.Errorf("get allocatable resources from %s: %w", socket, err)
	}
	list, err := client.List(ctx, &podresourcesv1.ListPodResourcesRequest{})
	if err != nil {
		return nil, fmt.Errorf("list pod resources from %s: %w", socket, err)
	}
	return Assignments(allocatable, list), nil
}

// Assignments reads the answers of the pod-resources API.
func Assignments(allocatable *podresourcesv1.AllocatableResourcesResponse, list *podresourcesv1.ListPodResourcesResponse) *sample.Assignments {
	assignments := &sample.Assignments{
		Allocatable: pinned(allocatable.GetCpuIds(), allocatable.GetMemory(), allocatable.GetDevices()),
		Pods:        map[types.NamespacedName]sample.Pinned{},
	}
	for _, pod := range list.GetPodResources() {
		if held := pinnedTo(pod); !held.CPUs.IsEmpty() || len(held.MemoryBytes)+len(held.Devices) > 0 {
			assignments.Pods[types.NamespacedName{Namespace: pod.GetNamespace(), Name: pod.GetName()}] = held
		}
	}
	return assignments
}

// pinnedTo sums a pod's containers, unless a pod-level entry already includes them.
func pinnedTo(pod *podresourcesv1.PodResources) sample.Pinned {
	cpus, memory := pod.GetCpuIds(), pod.GetMemory()
	var devices []*podresourcesv1.ContainerDevices
	for _, container := range pod.GetContainers() {
		devices = append(devices, container.GetDevices()...)
		if len(pod.GetCpuIds()) == 0 {
			cpus = append(cpus, container.GetCpuIds()...)
		}
		if len(pod.GetMemory()) == 0 {
			memory = append(memory, container.GetMemory()...)
		}
	}
	return pinned(cpus, memory, devices)
}

func pinned(cpuIDs []int64, blocks []*podresourcesv1.ContainerMemory, devices []*podresourcesv1.ContainerDevices) sample.Pinned {
	cpus := make([]int, len(cpuIDs))
	for i, id := range cpuIDs {
		cpus[i] = int(id)
	}
	memory := map[v1.ResourceName]map[int]int64{}
	for _, block := range blocks {
		name := v1.ResourceName(block.GetMemoryType())
		if memory[name] == nil {
			memory[name] = map[int]int64{}
		}
		// The kubelet does not say how a block is divided among its nodes.
		nodes := block.GetTopology().GetNodes()
		for _, node := range nodes {
			id := int(node.GetID())
			memory[name][id] = resources.SaturatingAdd(memory[name][id], int64(block.GetSize()/uint64(len(nodes))))
		}
	}
	return sample.Pinned{CPUs: cpuset.New(cpus...), MemoryBytes: memory, Devices: countDevices(devices)}
}

// countDevices counts a device on each of its NUMA nodes, as the device manager does. That does not align one without any.
func countDevices(groups []*podresourcesv1.ContainerDevices) map[v1.ResourceName]map[int]int64 {
	counts := map[v1.ResourceName]map[int]int64{}
	for _, group := range groups {
		name := v1.ResourceName(group.GetResourceName())
		for _, node := range group.GetTopology().GetNodes() {
			if counts[name] == nil {
				counts[name] = map[int]int64{}
			}
			counts[name][int(node.GetID())] += int64(len(group.GetDeviceIds()))
		}
	}
	return counts
}
