package cnr

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

const (
	// wakePeriod batches changes.
	wakePeriod = 500 * time.Millisecond
	// maxChanges bounds the log. A pod that falls further behind counts as helped.
	maxChanges = 4096
	// cacheLag is ample time for the scheduler's cache to apply an event that it
	// was handed at the same moment as a plugin.
	cacheLag = time.Second

	podsByNode = "ebb-node"
)

// A Chance is a change, as the waiting pods of one priority see it.
type Chance struct {
	Change
	// Now is the time by which heartbeats are judged.
	Now time.Time
	// Stayers are the pods bound to the node of the new report, less those of a
	// lower priority, which preemption may yet remove.
	Stayers []*v1.Pod
}

// Reconsidered reports whether it is the node that has changed, and not its report.
func (c Chance) Reconsidered() bool { return c.New != nil && c.New == c.Old }

// A Judge returns the test of whether a chance may let in a pod that needs T,
// or nil if it can help none. The test runs for each waiting pod, so what
// depends on the node alone belongs in the judge. If T is signed, the test runs
// once for all pods of a signature and priority.
type Judge[T any] func(Chance) (helps func(T) bool)

// Alike returns a judge for a plugin to which all waiting pods are alike.
func Alike(helps func(Chance) bool) Judge[struct{}] {
	return func(chance Chance) func(struct{}) bool {
		if !helps(chance) {
			return nil
		}
		return func(struct{}) bool { return true }
	}
}

// A Waker retries pods when a report changes in a way that may let them in.
//
// It stands in for a queueing hint. A hint on a CRD would start a second
// informer, which hangs without the CRD and can run ahead of the View, so that
// the retry sees the old report and the wake-up is lost.
//
// Changes go into a log, in which each pod has a place. A pod passes the changes
// that cannot help it, and stays at one that can until the pacer lets it retry.
// That change is judged anew in each period, so once other pods have taken the
// room that it made, the rest sleep on.
type Waker[T any] struct {
	source *Source
	queue  fwk.PodActivator
	pods   cache.Indexer
	judge  Judge[T]
	pacer  pacer

	mu      sync.Mutex
	waiting map[types.UID]*waiter[T]
	log     changeLog
}

// A changeLog holds the changes from position first on.
type changeLog struct {
	first   int
	changes []Change
}

func (l *changeLog) end() int { return l.first + len(l.changes) }

// A waiter stands for one scheduling cycle of a pod. Once it is in the map, only wake changes it.
type waiter[T any] struct {
	pod   *v1.Pod
	needs T
	// signature is that of signed needs, once it has been asked for.
	signature string
	// place is the first change that may still help the pod.
	place int
	// woken is when the pod was activated, if it has been since this cycle.
	woken time.Time
}

// NewWaker returns a waker for one plugin. It stops with the context.
func NewWaker[T any](ctx context.Context, handle fwk.Handle, judge Judge[T]) (*Waker[T], error) {
	source, err := For(ctx, handle)
	if err != nil {
		return nil, err
	}
	w, err := newWaker(source, handle, handle.SharedInformerFactory().Core().V1().Pods().Informer().GetIndexer(), judge)
	if err != nil {
		return nil, err
	}
	go wait.UntilWithContext(ctx, w.wake, wakePeriod)
	return w, nil
}

func newWaker[T any](source *Source, queue fwk.PodActivator, pods cache.Indexer, judge Judge[T]) (*Waker[T], error) {
	// All wakers of a scheduler share the index.
	if pods.GetIndexers()[podsByNode] == nil {
		if err := pods.AddIndexers(cache.Indexers{podsByNode: nodeOf}); err != nil {
			return nil, fmt.Errorf("index pods by node: %w", err)
		}
	}
	w := &Waker[T]{source: source, queue: queue, pods: pods, judge: judge, pacer: newPacer(), waiting: map[types.UID]*waiter[T]{}}
	source.subscribe(w.note)
	return w, nil
}

func nodeOf(pod any) ([]string, error) {
	if node := pod.(*v1.Pod).Spec.NodeName; node != "" {
		return []string{node}, nil
	}
	return nil, nil
}

// Watch returns the view to judge the pod by. Unless the pod is bound first, it
// is retried after a later change that may meet its needs. Call it once in each
// scheduling cycle, not per node.
func (w *Waker[T]) Watch(pod *v1.Pod, needs T) *View {
	w.mu.Lock()
	w.waiting[pod.UID] = &waiter[T]{pod: pod, needs: needs, place: w.log.end()}
	w.mu.Unlock()
	// Read only now, so that every change is in the view or wakes the pod.
	return w.source.View()
}

// Now returns the time by which heartbeats are judged.
func (w *Waker[T]) Now() time.Time { return w.source.Now() }

// Reconsider is for an informer's handler that sees a node gain room. Once the
// scheduler must have seen that too, the node's report is judged again.
func (w *Waker[T]) Reconsider(node string) {
	time.AfterFunc(cacheLag, func() {
		if report := w.source.View().Get(node); report != nil {
			w.note(Change{Old: report, New: report})
		}
	})
}

func (w *Waker[T]) note(change Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) > 0 {
		w.log.changes = append(w.log.changes, change)
	}
}

// wake takes long when many pods wait, so it holds no lock meanwhile: each
// scheduling cycle needs ours for Watch.
func (w *Waker[T]) wake(ctx context.Context) {
	w.mu.Lock()
	log, waiters := w.log, slices.Collect(maps.Values(w.waiting))
	w.mu.Unlock()

	now, oldestPlace := w.Now(), log.end()
	review := w.review(log, now)
	helped := map[*v1.Pod]*waiter[T]{}
	var untried int
	for _, waiter := range waiters {
		switch {
		case !w.isPending(waiter.pod):
			w.forget(waiter)
			w.pacer.settled(waiter.pod)
		case !waiter.woken.IsZero():
			if now.Sub(waiter.woken) < queueingTime {
				untried++
			}
		case waiter.place < log.first:
			helped[waiter.pod] = waiter
		case review.advance(waiter):
			helped[waiter.pod], oldestPlace = waiter, min(oldestPlace, waiter.place)
		}
	}
	w.dropChangesBefore(max(oldestPlace, log.end()-maxChanges))

	retried := map[string]*v1.Pod{}
	for _, pod := range w.pacer.admit(slices.Collect(maps.Keys(helped)), untried, now) {
		helped[pod].woken, retried[string(pod.UID)] = now, pod
	}
	if len(retried) > 0 {
		w.queue.Activate(klog.FromContext(ctx), retried)
	}
}

// stayers misses pods that are assumed and not yet bound, which errs towards a retry.
func (w *Waker[T]) stayers(report *Report, priority int32) []*v1.Pod {
	if report == nil {
		return nil
	}
	bound, _ := w.pods.ByIndex(podsByNode, report.Name) // The index exists.
	var stayers []*v1.Pod
	for _, object := range bound {
		if pod := object.(*v1.Pod); corev1helpers.PodPriority(pod) >= priority {
			stayers = append(stayers, pod)
		}
	}
	return stayers
}

func (w *Waker[T]) dropChangesBefore(position int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.log = changeLog{position, slices.Delete(w.log.changes, 0, position-w.log.first)}
}

// forget leaves a later Watch of the same pod in place.
func (w *Waker[T]) forget(waiter *waiter[T]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting[waiter.pod.UID] == waiter {
		delete(w.waiting, waiter.pod.UID)
	}
}

func (w *Waker[T]) isPending(pod *v1.Pod) bool {
	object, _, _ := w.pods.Get(pod) // A store in memory does not fail.
	current, exists := object.(*v1.Pod)
	return exists && current.UID == pod.UID && current.Spec.NodeName == ""
}
