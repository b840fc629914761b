package wakeup

import (
	"cmp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

const (
	// maxFailedRetries is how many retries that bind nothing may be in the queue at once.
	maxFailedRetries = 16
	// queueingTime is how long an activated pod counts as in the queue. A retry
	// that stops short of the plugin, as a gated pod's does, is never seen to end.
	queueingTime = 2 * time.Second
	// longestBackoff is the default of the queue's own.
	longestBackoff = 10 * time.Second
)

// A pacer decides which of the pods that changes have helped retry now.
//
// Activating a pod skips its backoff, and puts it ahead of newer pods. A HintFn
// knows only its own plugin's reasons, so each change may seem to help a whole
// backlog that waits for something else. Unpaced, that would starve every newer pod.
type pacer struct {
	// failures counts the retries of each pod that still waits, and notBefore holds when its backoff ends.
	failures  workqueue.TypedRateLimiter[types.UID]
	notBefore map[types.UID]time.Time
	// settledSince counts the retried pods that have stopped waiting since the last admit.
	settledSince int
}

func newPacer() pacer {
	return pacer{failures: workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](requeuePeriod, longestBackoff), notBefore: map[types.UID]time.Time{}}
}

// settled notes that a pod is bound or gone.
func (p *pacer) settled(pod *v1.Pod) {
	if _, wasRetried := p.notBefore[pod.UID]; wasRetried {
		delete(p.notBefore, pod.UID)
		p.failures.Forget(pod.UID)
		p.settledSince++
	}
}

// admit picks from the helped pods, given how many of those it picked before are
// still in the queue. While retries end in bindings, their number doubles each time.
func (p *pacer) admit(helped []*v1.Pod, untried int, now time.Time) []*v1.Pod {
	room := max(0, maxFailedRetries+2*p.settledSince-untried)
	p.settledSince = 0
	helped = slices.DeleteFunc(helped, func(pod *v1.Pod) bool { return now.Before(p.notBefore[pod.UID]) })
	if len(helped) > room {
		// Half go in the queue's order. The others are the least retried, and of those
		// the newest, so that unschedulable pods at the front keep nobody from a turn.
		slices.SortFunc(helped, func(a, b *v1.Pod) int {
			return cmp.Or(cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)), compareAge(a, b))
		})
		slices.SortFunc(helped[room-room/2:], func(a, b *v1.Pod) int {
			return cmp.Or(cmp.Compare(p.failures.NumRequeues(a.UID), p.failures.NumRequeues(b.UID)), compareAge(b, a))
		})
		helped = helped[:room]
	}
	for _, pod := range helped {
		p.notBefore[pod.UID] = now.Add(p.failures.When(pod.UID))
	}
	return helped
}

// compareAge puts the older pod first.
func compareAge(a, b *v1.Pod) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
}
