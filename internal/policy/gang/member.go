// Package gang decides for groups of pods that must start together: who
// belongs, whether there are enough, when to give up, and what phase they are in.
package gang

import (
	"cmp"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

// A pod names its PodGroup with Label, or else with Gödel's Annotation.
const (
	Label      = v1alpha1.PodGroupLabel
	Annotation = "godel.bytedance.com/pod-group-name"
)

// Key names a PodGroup. The zero value stands for none.
type Key = types.NamespacedName

// KeyOf returns the PodGroup that a pod names, and whether it names one.
func KeyOf(pod *v1.Pod) (Key, bool) {
	name := cmp.Or(pod.Labels[Label], pod.Annotations[Annotation])
	if name == "" {
		return Key{}, false
	}
	return Key{Namespace: pod.Namespace, Name: name}, true
}

// Live reports whether a pod is neither terminating nor finished.
func Live(pod *v1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != v1.PodSucceeded && pod.Status.Phase != v1.PodFailed
}
