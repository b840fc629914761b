package eviction

import (
	"cmp"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

// Measure says how much evicting a pod would help. A pod without a measure is never picked.
type Measure func(*sample.Pod) (amount int64, known bool)

// First returns the pod to evict first among those that have a measure, or nil.
func First(pods []*sample.Pod, measure Measure) *sample.Pod {
	var first *sample.Pod
	var firstAmount int64
	for _, pod := range pods {
		amount, known := measure(pod)
		if known && (first == nil || cmp.Or(byImportance(pod, first), cmp.Compare(firstAmount, amount), byAge(pod, first)) < 0) {
			first, firstAmount = pod, amount
		}
	}
	return first
}

// rank orders pods, first evicted first, where no one measure applies.
func rank(a, b *sample.Pod) int {
	return cmp.Or(byImportance(a, b), byAge(a, b))
}

func byImportance(a, b *sample.Pod) int {
	return cmp.Or(
		trueFirst(a.Reclaimed, b.Reclaimed),
		cmp.Compare(corev1helpers.PodPriority(a.Pod), corev1helpers.PodPriority(b.Pod)),
		trueFirst(!a.Baseline, !b.Baseline),
	)
}

// byAge puts the newer pod first, as it has less work to lose.
func byAge(a, b *sample.Pod) int {
	return cmp.Or(
		b.CreationTimestamp.Compare(a.CreationTimestamp.Time),
		cmp.Compare(a.Namespace, b.Namespace),
		cmp.Compare(a.Name, b.Name),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
