// Package limits holds reclaimed pods to what they borrowed. The kubelet knows
// nothing of reclaimed resources, and would leave those pods without any limit.
package limits

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/saturate"
)

// Of returns the limits for a reclaimed pod's cgroup. A resource is 0, for no
// limit, unless every container has a reclaimed limit for it and the kubelet
// has no native one to enforce.
func Of(pod *v1.Pod) sample.Amount {
	limits := reclaimed(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})).Plus(sample.AmountOf(pod.Spec.Overhead))
	var podLevel sample.Amount
	if pod.Spec.Resources != nil {
		podLevel = sample.AmountOf(pod.Spec.Resources.Limits)
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		borrowed, native := reclaimed(container.Resources.Limits), sample.AmountOf(container.Resources.Limits).Plus(podLevel)
		for _, r := range sample.Resources() {
			if borrowed[r] == 0 || native[r] > 0 {
				limits[r] = 0
			}
		}
	}
	return limits
}

// reclaimed adds up a list's reclaimed resources under both their names.
func reclaimed(list v1.ResourceList) sample.Amount {
	var amount sample.Amount
	for name, quantity := range list {
		for _, r := range sample.Resources() {
			if qos.CurrentName(name) == r.Reclaimed() {
				amount[r] = saturate.Add(amount[r], saturate.Value(quantity))
			}
		}
	}
	return amount
}
