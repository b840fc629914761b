package agent

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/fakenode"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func cpuIDs(first, last int64) (ids []int64) {
	for id := first; id <= last; id++ {
		ids = append(ids, id)
	}
	return ids
}

func memoryBlock(kind string, bytes uint64, nodes ...int64) *podresourcesv1.ContainerMemory {
	block := &podresourcesv1.ContainerMemory{MemoryType: kind, Size: bytes, Topology: &podresourcesv1.TopologyInfo{}}
	for _, id := range nodes {
		block.Topology.Nodes = append(block.Topology.Nodes, &podresourcesv1.NUMANode{ID: id})
	}
	return block
}

func (r *rig) serveKubelet(kubelet podresourcesv1.PodResourcesListerServer) (stop func()) {
	stop, err := r.sim.ServePodResources(kubelet)
	r.Must(err)
	stop = sync.OnceFunc(stop)
	r.T.Cleanup(stop)
	return stop
}

// zones spells each NUMA zone, and each allocation in it, as a line.
func (r *rig) zones() (lines []string) {
	amounts := func(list *v1.ResourceList) string { return list.Cpu().String() + "/" + list.Memory().String() }
	for _, socket := range r.report().Status.TopologyZone {
		for _, numa := range socket.Children {
			lines = append(lines, fmt.Sprintf("%s %s %s %s: %s of %s", socket.Type, socket.Name, numa.Type, numa.Name, amounts(numa.Resources.Allocatable), amounts(numa.Resources.Capacity)))
			for _, allocation := range numa.Allocations {
				lines = append(lines, allocation.Consumer+" "+amounts(allocation.Requests))
			}
		}
	}
	return lines
}

func consumer(pod *v1.Pod) string { return "default/" + pod.Name + "/" + string(pod.UID) }

func TestZones(t *testing.T) {
	t.Run("counts a pod's CPUs in each zone, charges them in full, and outlasts the kubelet", func(t *testing.T) {
		r := newRigOn(t, fakenode.Machine{NUMANodes: 2})
		db := r.runPod(objects.OnlinePod("db", "4", "8Gi"), use{MilliCPU: 100, MemoryBytes: gi})
		stopKubelet := r.serveKubelet(&fakenode.PodResources{
			Allocatable: &podresourcesv1.AllocatableResourcesResponse{CpuIds: cpuIDs(1, 15)},
			Pods: []*podresourcesv1.PodResources{
				{Namespace: "default", Name: "db", Containers: []*podresourcesv1.ContainerResources{{CpuIds: cpuIDs(6, 9)}}},
				{Namespace: "default", Name: "deleted", Containers: []*podresourcesv1.ContainerResources{{CpuIds: cpuIDs(1, 2)}}},
			},
		})
		r.Must(r.sim.Break(fakenode.KubeletConfig, "topologyManagerPolicy: none"))
		r.start()
		r.run(period)
		expect(r, "pins", r.report().Annotations[report.PinsAnnotation], "cpu")
		want := []string{
			"Socket 0 Numa 0: 7/32Gi of 8/32Gi", consumer(db) + " 2/0",
			"Socket 1 Numa 1: 8/32Gi of 8/32Gi", consumer(db) + " 2/0",
		}
		expect(r, "zones", r.zones(), want)
		expect(r, "policy", r.report().Status.TopologyPolicy, nodev1alpha1.TopologyPolicyNone)
		r.wantOffer(cpuBudget-4000, memoryBudget-gi)

		version := r.report().ResourceVersion
		r.run(period)
		expect(r, "resource version on a steady node", r.report().ResourceVersion, version)

		stopKubelet()
		r.sim.SetSystem(use{MilliCPU: 1000})
		r.run(period)
		expect(r, "zones without the kubelet", r.zones(), want)
		r.wantOffer(cpuBudget-5000, memoryBudget-gi)
	})

	t.Run("pinned memory is split evenly, and a pod-level entry replaces the containers'", func(t *testing.T) {
		r := newRigOn(t, fakenode.Machine{NUMANodes: 2})
		r.Must(r.sim.Break(fakenode.KubeletConfig, "\ufeff# The kubelet's.\r\nkind: KubeletConfiguration\r\ntopologyManagerPolicy: restricted\r\ntopologyManagerScope: pod\r\n"))
		wide, whole := r.runPod(objects.OnlinePod("wide", "500m", "40Gi"), use{}), r.runPod(objects.OnlinePod("whole", "4", "6Gi"), use{})
		r.serveKubelet(&fakenode.PodResources{
			Allocatable: &podresourcesv1.AllocatableResourcesResponse{CpuIds: cpuIDs(1, 15), Memory: []*podresourcesv1.ContainerMemory{
				memoryBlock("memory", 30*gi, 0), memoryBlock("memory", 31*gi, 1), memoryBlock("hugepages-1Gi", gi, 1),
			}},
			Pods: []*podresourcesv1.PodResources{
				{Namespace: "default", Name: "wide", Containers: []*podresourcesv1.ContainerResources{
					{Memory: []*podresourcesv1.ContainerMemory{memoryBlock("memory", 40*gi, 0, 1)}},
				}},
				{
					Namespace: "default", Name: "whole", CpuIds: cpuIDs(8, 11), Memory: []*podresourcesv1.ContainerMemory{memoryBlock("memory", 6*gi, 1)},
					Containers: []*podresourcesv1.ContainerResources{{CpuIds: cpuIDs(8, 9), Memory: []*podresourcesv1.ContainerMemory{memoryBlock("memory", 2*gi, 1)}}},
				},
			},
		})
		r.start()
		r.run(period)
		expect(r, "zones", r.zones(), []string{
			"Socket 0 Numa 0: 7/30Gi of 8/32Gi", consumer(wide) + " 0/20Gi",
			"Socket 1 Numa 1: 8/31Gi of 8/32Gi", consumer(whole) + " 4/6Gi", consumer(wide) + " 0/20Gi",
		})
		expect(r, "policy", r.report().Status.TopologyPolicy, nodev1alpha1.TopologyPolicyRestrictedPodLevel)
	})

	t.Run("without zones the policy is unknown", func(t *testing.T) {
		r := newRig(t)
		r.Must(r.sim.Break(fakenode.KubeletConfig, `{"topologyManagerPolicy": "single-numa-node"}`))
		r.start()
		r.run(period)
		expect(r, "zones", r.zones(), nil)
		expect(r, "policy", r.report().Status.TopologyPolicy, report.UnknownPolicy)
	})

	t.Run("lists the devices that have a NUMA node", func(t *testing.T) {
		r := newRigOn(t, fakenode.Machine{NUMANodes: 2})
		pod := r.runPod(objects.Pod("train"), use{})
		device := func(name, id string, nodes ...int64) *podresourcesv1.ContainerDevices {
			return &podresourcesv1.ContainerDevices{ResourceName: name, DeviceIds: []string{id}, Topology: memoryBlock("", 0, nodes...).Topology}
		}
		const gpu = "example.com/gpu"
		r.serveKubelet(&fakenode.PodResources{
			Allocatable: &podresourcesv1.AllocatableResourcesResponse{Devices: []*podresourcesv1.ContainerDevices{device(gpu, "a", 1), device(gpu, "b", 1), device("example.com/fuse", "c")}},
			Pods: []*podresourcesv1.PodResources{
				{Namespace: "default", Name: "train", Containers: []*podresourcesv1.ContainerResources{{Devices: []*podresourcesv1.ContainerDevices{device(gpu, "a", 1)}}}},
			},
		})
		r.start()
		r.run(period)
		sockets := r.report().Status.TopologyZone
		expect(r, "zone 0", *sockets[0].Children[0].Resources.Allocatable, v1.ResourceList{})
		expect(r, "zone 1", *sockets[1].Children[0].Resources.Allocatable, objects.Resources{gpu: "2"}.List())
		expect(r, "allocations", sockets[1].Children[0].Allocations, []*nodev1alpha1.Allocation{{Consumer: consumer(pod), Requests: new(objects.Resources{gpu: "1"}.List())}})
	})

	t.Run("a dedicated pod without exclusive CPUs is told so, once", func(t *testing.T) {
		r := newRig(t)
		kept, broken := r.runPod(objects.OnlinePod("kept", "1", "1Gi").Level(qos.Dedicated), use{}), r.runPod(objects.OnlinePod("broken", "1", "1Gi").Level(qos.Dedicated), use{})
		r.serveKubelet(&fakenode.PodResources{Pods: []*podresourcesv1.PodResources{{Namespace: "default", Name: "kept", CpuIds: cpuIDs(1, 1)}}})
		r.start()
		r.run(3 * time.Minute)
		r.WaitEvent(broken, report.ReasonNUMANotEnforced, "no exclusive CPUs")
		expect(r, "events", r.Events(broken, report.ReasonNUMANotEnforced)[0].Count, 1)
		expect(r, "events for the other", r.Events(kept, report.ReasonNUMANotEnforced), nil)
		r.wantEvicted()
	})
}

// silentKubelet accepts calls and never answers.
type silentKubelet struct{ fakenode.PodResources }

func (*silentKubelet) GetAllocatableResources(ctx context.Context, _ *podresourcesv1.AllocatableResourcesRequest) (*podresourcesv1.AllocatableResourcesResponse, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}
