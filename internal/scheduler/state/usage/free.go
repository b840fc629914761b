package usage

import (
	"unique"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Free returns what the node's pods leave of its allocatable resources.
func Free(node fwk.NodeInfo) resources.List {
	scalars := node.GetAllocatable().GetScalarResources()
	free := make(resources.List, 0, 4+len(scalars))
	for _, name := range [...]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourcePods, v1.ResourceEphemeralStorage} {
		free.Add(name, freeOf(node, name))
	}
	for name := range scalars {
		free.Add(Interned(name), freeOf(node, name))
	}
	return free
}

// freeOf is negative on an overfull node.
func freeOf(node fwk.NodeInfo, name v1.ResourceName) int64 {
	if name == v1.ResourcePods {
		return int64(node.GetAllocatable().GetAllowedPodNumber() - len(node.GetPods()))
	}
	return AmountIn(node.GetAllocatable(), name) - AmountIn(node.GetRequested(), name)
}

// Interned makes a name quick to compare: each node has its own copy, which would have to be fetched from memory.
func Interned(name v1.ResourceName) v1.ResourceName { return unique.Make(name).Value() }
