package workload

import (
	"fmt"
	"math/rand/v2"
)

// Generated returns a workload that stands in for the openb trace. It has as
// many nodes, pods and distinct shapes, and about the same mean sizes and share
// of batch pods. As in the trace, a few shapes make up most of the pods.
func Generated() Workload {
	random := rand.New(rand.NewPCG(1, 1))
	var w Workload
	for i, size := range draw(random, nodeShapes(), 1523) {
		w.Nodes = append(w.Nodes, Node{nodeName(i), size})
	}
	for i, pod := range draw(random, podShapes(random), 8152) {
		pod.Name = podName(i)
		w.Pods = append(w.Pods, pod)
	}
	return w
}

// Resized returns a workload of that many nodes and pods, with the same mix and
// order of shapes. Neither list of w may be empty.
func (w Workload) Resized(nodes, pods int) Workload {
	resized := Workload{Nodes: make([]Node, nodes), Pods: make([]Pod, pods)}
	for i := range resized.Nodes {
		resized.Nodes[i] = Node{nodeName(i), w.Nodes[i*len(w.Nodes)/nodes].Size}
	}
	for i := range resized.Pods {
		resized.Pods[i] = w.Pods[i*len(w.Pods)/pods]
		resized.Pods[i].Name = podName(i)
	}
	return resized
}

// The names sort as their numbers do, which is the order in which a scheduler first sees them.
func nodeName(i int) string { return fmt.Sprintf("node-%06d", i) }
func podName(i int) string  { return fmt.Sprintf("pod-%06d", i) }

type weighted[T any] struct {
	value  T
	weight int
}

func nodeShapes() []weighted[Size] {
	var shapes []weighted[Size]
	for _, cpus := range []weighted[int64]{{32, 1}, {64, 1}, {96, 5}} {
		for _, gibPerCPU := range []weighted[int64]{{4, 4}, {6, 1}, {8, 1}} {
			for _, gpus := range []weighted[int64]{{0, 2}, {2, 3}, {8, 4}} {
				size := Size{cpus.value * 1000, cpus.value * gibPerCPU.value << 10, gpus.value * 1000}
				shapes = append(shapes, weighted[Size]{size, cpus.weight * gibPerCPU.weight * gpus.weight})
			}
		}
	}
	return shapes
}

func podShapes(random *rand.Rand) []weighted[Pod] {
	shapes := make([]weighted[Pod], 124)
	for rank := range shapes {
		pod := Pod{Batch: rank%5 == 0 || rank%5 == 3}
		cpus := 7 + random.Int64N(12)
		if pod.Batch {
			cpus = 2 + random.Int64N(10)
		}
		pod.MilliCPU = cpus*1000 + int64(rank) // No two are alike.
		pod.MemoryMiB = cpus * (2 + random.Int64N(4)) << 10
		pod.MilliGPU = []int64{1000, 1000, 500, 0, 1000, 250, 1000}[rank%7]
		if rank >= len(shapes)-3 {
			pod.MilliGPU = 8000
		}
		shapes[rank] = weighted[Pod]{pod, 1000 / (rank + 2)}
	}
	return shapes
}

// draw returns n values in random order: each choice once, and the rest by weight.
func draw[T any](random *rand.Rand, choices []weighted[T], n int) []T {
	var values, urn []T
	for _, choice := range choices {
		values = append(values, choice.value)
		for range choice.weight {
			urn = append(urn, choice.value)
		}
	}
	for len(values) < n {
		values = append(values, urn[random.IntN(len(urn))])
	}
	random.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	return values
}
