package fastpath

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	resourcehelper "k8s.io/component-helpers/resource"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/features"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// requestsOf returns the pod's requests as NodeResourcesFit adds them up.
func requestsOf(pod *v1.Pod) *framework.Resource {
	var requests framework.Resource
	requests.SetMaxResource(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		SkipPodLevelResources: !utilfeature.DefaultFeatureGate.Enabled(features.PodLevelResources),
	}))
	return &requests
}

// checkedRequests returns the requests that NodeResourcesFit checks: none if it has no args, as it does not filter.
//
// Comparing them with what is free spares its filter, which matches the name of each extended
// resource against regular expressions on every node, and so costs as much as all others.
func checkedRequests(requests *framework.Resource, args *schedulerconfig.NodeResourcesFitArgs) (need resources.List) {
	if args == nil {
		return nil
	}
	need.Add(v1.ResourceCPU, requests.MilliCPU)
	need.Add(v1.ResourceMemory, requests.Memory)
	need.Add(v1.ResourcePods, 1)
	need.Add(v1.ResourceEphemeralStorage, requests.EphemeralStorage)
	for name, amount := range requests.ScalarResources {
		group, _, _ := strings.Cut(string(name), "/")
		listed := slices.Contains(args.IgnoredResources, string(name)) || slices.Contains(args.IgnoredResourceGroups, group)
		if !listed || !v1helper.IsExtendedResourceName(name) {
			need.Add(usage.Interned(name), amount)
		}
	}
	return need
}
