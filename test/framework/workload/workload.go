// Package workload describes clusters and pods by their sizes, and submits them.
package workload

import (
	"fmt"
	"strconv"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// MilliGPU counts a node's GPUs in thousandths, as pods may share one. It is a
// native resource: GPUs are never lent.
const MilliGPU v1.ResourceName = "example.com/milligpu"

// A Workload is a cluster and the pods to run on it.
type Workload struct {
	Nodes []Node
	Pods  []Pod
}

// Size is what a node has or a pod requests.
type Size struct {
	MilliCPU, MemoryMiB, MilliGPU int64
}

// A Node is a machine of the cluster.
type Node struct {
	Name string
	Size
}

// A Pod is online, or batch work that may run in lent capacity.
type Pod struct {
	Name string
	Size
	Batch bool
}

// Small returns a dozen nodes that online pods have nearly filled with their
// requests, and more batch pods than there is room for.
func Small() Workload {
	var w Workload
	for i := range 12 {
		w.Nodes = append(w.Nodes, Node{fmt.Sprintf("node-%02d", i), Size{MilliCPU: 32_000, MemoryMiB: 128 << 10}})
	}
	for i := range 84 {
		w.Pods = append(w.Pods, Pod{Name: fmt.Sprintf("online-%02d", i), Size: Size{MilliCPU: 4000, MemoryMiB: 12 << 10}})
	}
	for i := range 120 {
		w.Pods = append(w.Pods, Pod{Name: fmt.Sprintf("batch-%03d", i), Size: Size{MilliCPU: 2000, MemoryMiB: 4 << 10}, Batch: true})
	}
	return w
}

// Native returns the size in native resources.
func (s Size) Native() objects.Resources {
	return s.withGPU(objects.Native(strconv.FormatInt(s.MilliCPU, 10)+"m", s.memory()))
}

// Lent returns the size with its CPU and memory as reclaimed resources.
func (s Size) Lent() objects.Resources {
	return s.withGPU(objects.Lent(strconv.FormatInt(s.MilliCPU, 10), s.memory()))
}

func (s Size) memory() string { return strconv.FormatInt(s.MemoryMiB, 10) + "Mi" }

func (s Size) withGPU(resources objects.Resources) objects.Resources {
	if s.MilliGPU > 0 {
		resources[MilliGPU] = strconv.FormatInt(s.MilliGPU, 10)
	}
	return resources
}

// Native returns the pod as a stock scheduler needs it.
func (p Pod) Native(scheduler string) *v1.Pod {
	return objects.Pod(p.Name).Scheduler(scheduler).Container(p.Size.Native()).Obj()
}

// Colocated returns a batch pod as a reclaimed one, and any other as Native does.
func (p Pod) Colocated(scheduler string) *v1.Pod {
	if !p.Batch {
		return p.Native(scheduler)
	}
	return objects.Pod(p.Name).Scheduler(scheduler).Level(qos.Reclaimed).Container(p.Lent()).Obj()
}
