// Package isolation holds reclaimed pods to what they borrowed. The kubelet knows
// nothing of reclaimed resources, and would leave those pods without any limit.
package isolation

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// LimitsOf returns the limits for a reclaimed pod's cgroup. A resource is 0, for no
// limit, unless every container has a reclaimed limit for it and the kubelet
// has no native one to enforce.
func LimitsOf(pod *v1.Pod) resources.Amounts {
	limits := reclaimed(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})).Plus(resources.NativeAmounts(pod.Spec.Overhead))
	var podLevel resources.Amounts
	if pod.Spec.Resources != nil {
		podLevel = resources.NativeAmounts(pod.Spec.Resources.Limits)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		borrowed, native := reclaimed(container.Resources.Limits), resources.NativeAmounts(container.Resources.Limits).Plus(podLevel)
		for _, r := range resources.Kinds() {
			if borrowed.Get(r) == 0 || native.Get(r) > 0 {
				limits.Set(r, 0)
			}
		}
	}
	return limits
}

// reclaimed adds up a list's reclaimed resources under both their names.
func reclaimed(list v1.ResourceList) resources.Amounts {
	var amount resources.Amounts
	for name, quantity := range list {
		for _, r := range resources.Kinds() {
			if resources.CurrentName(name) == r.Reclaimed() {
				amount.Set(r, resources.SaturatingAdd(amount.Get(r), resources.Value(quantity)))
			}
		}
	}
	return amount
}
