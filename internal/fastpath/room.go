package fastpath

import (
	"slices"
	"strings"
	"unique"

	v1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/features"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// room is an amount of each of a node's resources: what it has free, or what a pod needs.
//
// Comparing the two spares NodeResourcesFit's filter, which matches the name of each extended
// resource against regular expressions on every node, and so costs as much as all others.
type room struct {
	pods, milliCPU, memory, storage int64
	scalars                         []scalar
}

type scalar struct {
	name   unique.Handle[v1.ResourceName]
	amount int64
}

// requestsOf returns the pod's requests as NodeResourcesFit adds them up.
func requestsOf(pod *v1.Pod) *framework.Resource {
	var requests framework.Resource
	requests.SetMaxResource(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		SkipPodLevelResources: !utilfeature.DefaultFeatureGate.Enabled(features.PodLevelResources),
	}))
	return &requests
}

// roomNeeded is none at all if NodeResourcesFit has no args, as it does not filter.
func roomNeeded(requests *framework.Resource, args *schedulerconfig.NodeResourcesFitArgs) room {
	if args == nil {
		return room{}
	}
	need := room{pods: 1, milliCPU: requests.MilliCPU, memory: requests.Memory, storage: requests.EphemeralStorage}
	for name, amount := range requests.ScalarResources {
		group, _, _ := strings.Cut(string(name), "/")
		listed := slices.Contains(args.IgnoredResources, string(name)) || slices.Contains(args.IgnoredResourceGroups, group)
		if !listed || !v1helper.IsExtendedResourceName(name) {
			need.scalars = append(need.scalars, scalar{unique.Make(name), amount})
		}
	}
	return need
}

func roomOn(node fwk.NodeInfo) room {
	has, used := node.GetAllocatable(), node.GetRequested()
	free := room{
		pods:     int64(has.GetAllowedPodNumber() - len(node.GetPods())),
		milliCPU: has.GetMilliCPU() - used.GetMilliCPU(),
		memory:   has.GetMemory() - used.GetMemory(),
		storage:  has.GetEphemeralStorage() - used.GetEphemeralStorage(),
	}
	for name, amount := range has.GetScalarResources() {
		free.scalars = append(free.scalars, scalar{unique.Make(name), amount - used.GetScalarResources()[name]})
	}
	return free
}

func (r *room) holds(need *room) bool {
	if exceeds(need.pods, r.pods) || exceeds(need.milliCPU, r.milliCPU) || exceeds(need.memory, r.memory) || exceeds(need.storage, r.storage) {
		return false
	}
	for _, needed := range need.scalars {
		if exceeds(needed.amount, r.amountOf(needed.name)) {
			return false
		}
	}
	return true
}

func (r *room) amountOf(name unique.Handle[v1.ResourceName]) int64 {
	for _, s := range r.scalars {
		if s.name == name {
			return s.amount
		}
	}
	return 0
}

// exceeds is false for what is not needed, even on a node that is overdrawn.
func exceeds(needed, free int64) bool { return needed > 0 && needed > free }
