package sample

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// podLimits limits a resource only if every container has a limit for it.
func podLimits(pod *v1.Pod) resources.Amounts {
	limits := reclaimed(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})).Plus(resources.NativeAmounts(pod.Spec.Overhead))
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		own := ContainerLimits(pod, &container)
		for _, r := range resources.Kinds() {
			if own.Get(r) == 0 {
				limits.Set(r, 0)
			}
		}
	}
	return limits
}

// ContainerLimits returns a container's reclaimed limits. A resource is 0, for no
// limit, if the kubelet has a native one to enforce on the container or its pod.
func ContainerLimits(pod *v1.Pod, container *v1.Container) resources.Amounts {
	limits, native := reclaimed(container.Resources.Limits), resources.NativeAmounts(container.Resources.Limits)
	if pod.Spec.Resources != nil {
		native = native.Plus(resources.NativeAmounts(pod.Spec.Resources.Limits))
	}
	for _, r := range resources.Kinds() {
		if native.Get(r) > 0 {
			limits.Set(r, 0)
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
