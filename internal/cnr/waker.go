package cnr

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

const (
	// wakePeriod batches changes. Activating a pod skips its backoff, so this is
	// also what keeps busy reports from retrying a pod without pause.
	wakePeriod = 500 * time.Millisecond
	// sweepPeriod is how long a bound or deleted pod may be remembered.
	sweepPeriod = 15 * time.Second
)

// A Waker retries pods when a report changes in a way that may let them in.
//
// It stands in for a queueing hint. A hint on a CRD would start a second
// informer, which hangs without the CRD and can run ahead of the View, so that
// the retry sees the old report and the wake-up is lost.
type Waker struct {
	source *Source
	queue  fwk.PodActivator
	pods   corelisters.PodLister

	mu      sync.Mutex
	waiting map[types.UID]*waiter
	changes []Change
}

type waiter struct {
	pod   *v1.Pod
	helps func(Change) bool
}

// NewWaker returns a waker for one plugin. It stops with the context.
func NewWaker(ctx context.Context, handle fwk.Handle) (*Waker, error) {
	source, err := For(ctx, handle)
	if err != nil {
		return nil, err
	}
	w := &Waker{
		source:  source,
		queue:   handle,
		pods:    handle.SharedInformerFactory().Core().V1().Pods().Lister(),
		waiting: map[types.UID]*waiter{},
	}
	source.subscribe(w.note)
	go wait.UntilWithContext(ctx, w.wake, wakePeriod)
	go wait.UntilWithContext(ctx, w.sweep, sweepPeriod)
	return w, nil
}

// Watch returns the view to judge the pod by. Unless the pod is bound first, it
// is retried after the next change for which helps is true. Call it once in
// each scheduling cycle, not per node. helps must be quick and take no lock.
func (w *Waker) Watch(pod *v1.Pod, helps func(Change) bool) *View {
	w.mu.Lock()
	w.waiting[pod.UID] = &waiter{pod, helps}
	w.mu.Unlock()
	// Read only now, so that every change is in the view or wakes the pod.
	return w.source.View()
}

// Now returns the time by which heartbeats are judged.
func (w *Waker) Now() time.Time { return w.source.Now() }

// Reconsider treats the node's report, if it has one, as newly added.
func (w *Waker) Reconsider(node string) {
	if report := w.source.View().Get(node); report != nil {
		w.note(Change{New: report})
	}
}

func (w *Waker) note(change Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) > 0 {
		w.changes = append(w.changes, change)
	}
}

// wake tries every change on every pod. On a large cluster that takes long, so
// it holds no lock meanwhile: each scheduling cycle needs ours for Watch.
func (w *Waker) wake(ctx context.Context) {
	changes, waiters := w.takeChanges()
	helped := map[string]*v1.Pod{}
	for _, waiter := range waiters {
		if w.isPending(waiter.pod) && slices.ContainsFunc(changes, waiter.helps) {
			helped[string(waiter.pod.UID)] = waiter.pod
			w.forget(waiter)
		}
	}
	if len(helped) > 0 {
		w.queue.Activate(klog.FromContext(ctx), helped)
	}
}

func (w *Waker) takeChanges() (changes []Change, waiters []*waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.changes) == 0 {
		return nil, nil
	}
	changes, w.changes = w.changes, nil
	return changes, slices.Collect(maps.Values(w.waiting))
}

// forget leaves a later Watch of the same pod in place.
func (w *Waker) forget(waiter *waiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting[waiter.pod.UID] == waiter {
		delete(w.waiting, waiter.pod.UID)
	}
}

func (w *Waker) sweep(context.Context) {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.waiting, func(_ types.UID, waiter *waiter) bool { return !w.isPending(waiter.pod) })
}

func (w *Waker) isPending(pod *v1.Pod) bool {
	current, err := w.pods.Pods(pod.Namespace).Get(pod.Name)
	return err == nil && current.UID == pod.UID && current.Spec.NodeName == ""
}
