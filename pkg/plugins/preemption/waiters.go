package preemption

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	schedulinglisters "k8s.io/client-go/listers/scheduling/v1"
	"k8s.io/client-go/tools/cache"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/gang"
	"github.com/ebb-scheduler/ebb/internal/preempt/budget"
	"github.com/ebb-scheduler/ebb/internal/preempt/planner"
	"github.com/ebb-scheduler/ebb/internal/preempt/tracker"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/roster"
)

// waiters retries a blocked preemptor when what blocked it may have lifted.
type waiters struct {
	logger     klog.Logger
	queue      fwk.PodActivator
	pods       corelisters.PodLister
	classes    schedulinglisters.PriorityClassLister
	tracker    *tracker.Tracker
	gangs      *roster.Roster // nil without Coscheduling
	classifier qos.Classifier
	clock      clock.WithDelayedExecution

	mu      sync.Mutex
	waiting map[types.UID]*waiter
}

// A waiter holds the kinds of thing that refused it, not the refused pods,
// which can be most of the cluster for each of thousands of waiters.
type waiter struct {
	pod         *v1.Pod
	annotations sets.Set[string]
	budgets     sets.Set[budget.Key]
	gangs       sets.Set[gang.Key]
	// victims were chosen by other preemptors, whose calls may yet fail.
	victims sets.Set[types.UID]
	retryAt time.Time
	timer   clock.Timer
}

func newWaiters(logger klog.Logger, queue fwk.PodActivator, factory informers.SharedInformerFactory,
	t *tracker.Tracker, classifier qos.Classifier, clk clock.WithDelayedExecution,
) (*waiters, error) {
	pods, classes := factory.Core().V1().Pods(), factory.Scheduling().V1().PriorityClasses()
	ws := &waiters{
		logger: logger, queue: queue, pods: pods.Lister(), classes: classes.Lister(),
		tracker: t, classifier: classifier, clock: clk, waiting: map[types.UID]*waiter{},
	}
	t.Listen(ws)
	_, podErr := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		UpdateFunc: func(before, after any) { ws.podChanged(before.(*v1.Pod), after.(*v1.Pod)) },
		DeleteFunc: func(object any) {
			if pod, ok := lastState(object).(*v1.Pod); ok {
				ws.replace(pod.UID, nil)
			}
		},
	})
	_, classErr := classes.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { ws.classChanged(nil, object) },
		UpdateFunc: ws.classChanged,
		DeleteFunc: func(object any) { ws.classChanged(lastState(object), nil) },
	})
	return ws, errors.Join(podErr, classErr)
}

func lastState(deleted any) any {
	if tombstone, ok := deleted.(cache.DeletedFinalStateUnknown); ok {
		return tombstone.Obj
	}
	return deleted
}

// await replaces whatever the pod was waiting for with what this plan ran into.
// It is retried by the given time, unless that is zero.
func (ws *waiters) await(pod *v1.Pod, plan *planner.Plan, retryAt time.Time) {
	w := waiterFor(pod, plan, retryAt)
	ws.replace(pod.UID, w)
	// Only now, so that every change is found here or reaches the waiter.
	if w != nil && ws.missed(w, plan) {
		ws.wake(func(other *waiter) bool { return other == w })
	}
}

// waiterFor returns nil if nothing that the plugin watches can help the pod.
func waiterFor(pod *v1.Pod, plan *planner.Plan, retryAt time.Time) *waiter {
	w := &waiter{
		pod: pod, retryAt: retryAt,
		annotations: sets.New[string](), budgets: sets.New[budget.Key](), gangs: sets.New[gang.Key](), victims: sets.New[types.UID](),
	}
	for _, victim := range plan.Awaited {
		if victim.DeletionTimestamp == nil {
			w.victims.Insert(victim.UID)
		}
	}
	for refusal := range plan.Obstacles() {
		w.budgets.Insert(refusal.Budgets...)
		if refusal.Gang != (gang.Key{}) {
			w.gangs.Insert(refusal.Gang)
		}
		if refusal.Annotation != "" {
			w.annotations.Insert(refusal.Annotation)
		}
		if !refusal.Until.IsZero() && (w.retryAt.IsZero() || refusal.Until.Before(w.retryAt)) {
			w.retryAt = refusal.Until
		}
	}
	if len(w.annotations)+len(w.budgets)+len(w.gangs)+len(w.victims) == 0 && w.retryAt.IsZero() {
		return nil
	}
	return w
}

// missed reports whether a change that would have woken the waiter came
// between the plan's reading of the cluster and the waiter's registration.
func (ws *waiters) missed(w *waiter, plan *planner.Plan) bool {
	if pod := current(ws.pods, w.pod); pod == nil || ws.reannotated(w, w.pod, pod) {
		return true
	}
	budgets := ws.tracker.Budgets()
	for key := range w.budgets {
		if budgets.EasedSince(plan.Budgets, key) {
			return true
		}
	}
	for key := range w.gangs {
		if now := ws.gangs.Standing(key); !now.Valid() || now.Surplus() > plan.Surpluses[key] {
			return true
		}
	}
	for _, victim := range plan.Awaited {
		if w.victims.Has(victim.UID) && !ws.tracker.Leaving(victim.Pod.Pod) {
			return true
		}
	}
	classes := sets.New[string]()
	for refusal := range plan.Obstacles() {
		seen := refusal.Pod.Pod.Pod
		if pod := current(ws.pods, seen); pod != nil && pod != seen && ws.mayFree(w, seen, pod) {
			return true
		}
		classes.Insert(seen.Spec.PriorityClassName)
	}
	return slices.ContainsFunc(classes.UnsortedList(), func(name string) bool {
		class, _ := ws.classes.Get(name) // nil if there is none
		return w.differ(classAnnotations(plan.Classes[name]), classAnnotations(class))
	})
}

// replace sets a pod's waiter, or with nil removes it.
func (ws *waiters) replace(uid types.UID, w *waiter) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.remove(uid)
	if w == nil {
		return
	}
	ws.waiting[uid] = w
	if !w.retryAt.IsZero() {
		w.timer = ws.clock.AfterFunc(w.retryAt.Sub(ws.clock.Now()), func() {
			ws.wake(func(other *waiter) bool { return other == w })
		})
	}
}

func (ws *waiters) remove(uid types.UID) {
	if w := ws.waiting[uid]; w != nil && w.timer != nil {
		w.timer.Stop()
	}
	delete(ws.waiting, uid)
}

func (ws *waiters) wake(helped func(*waiter) bool) {
	pods := map[string]*v1.Pod{}
	ws.mu.Lock()
	for uid, w := range ws.waiting {
		if helped(w) {
			pods[string(uid)] = w.pod
			ws.remove(uid)
		}
	}
	ws.mu.Unlock()
	// The queue takes its own lock and calls plugins, so ours is not held.
	if len(pods) > 0 {
		ws.queue.Activate(ws.logger, pods)
	}
}

// BudgetEased implements tracker.Listener.
func (ws *waiters) BudgetEased(key budget.Key) {
	ws.wake(func(w *waiter) bool { return w.budgets.Has(key) })
}

// VictimSpared implements tracker.Listener.
func (ws *waiters) VictimSpared(uid types.UID) {
	ws.wake(func(w *waiter) bool { return w.victims.Has(uid) })
}

func (ws *waiters) surplusGrew(key gang.Key) {
	ws.wake(func(w *waiter) bool { return w.gangs.Has(key) })
}

func (ws *waiters) podChanged(before, after *v1.Pod) {
	if before.UID != after.UID || before.Spec.NodeName != after.Spec.NodeName {
		ws.replace(before.UID, nil)
	}
	if maps.Equal(before.Annotations, after.Annotations) && !mayLeaveBudget(before, after) {
		return
	}
	ws.wake(func(w *waiter) bool {
		if w.pod.UID == after.UID {
			return ws.reannotated(w, before, after)
		}
		return ws.mayFree(w, before, after)
	})
}

// mayFree reports whether a change to another pod may make it the waiter's victim.
func (ws *waiters) mayFree(w *waiter, before, after *v1.Pod) bool {
	if after.Spec.NodeName == "" || corev1helpers.PodPriority(after) >= corev1helpers.PodPriority(w.pod) {
		return false
	}
	return ws.reannotated(w, before, after) || len(w.budgets) > 0 && mayLeaveBudget(before, after) &&
		slices.ContainsFunc(ws.tracker.Budgets().Selectors.Matching(before), w.budgets.Has)
}

// mayLeaveBudget reports whether a pod may no longer match a budget, or be exempt from it.
func mayLeaveBudget(before, after *v1.Pod) bool {
	turnedUnready := podutil.IsPodReady(before) && !podutil.IsPodReady(after) && after.DeletionTimestamp == nil
	return turnedUnready || !maps.Equal(before.Labels, after.Labels)
}

func (ws *waiters) reannotated(w *waiter, before, after *v1.Pod) bool {
	// An operator's own annotations can set the level too.
	return w.differ(before.Annotations, after.Annotations) ||
		w.annotations.Has(qos.LevelAnnotation) && ws.classifier.BoundLevel(before) != ws.classifier.BoundLevel(after)
}

func (ws *waiters) classChanged(before, after any) {
	ws.wake(func(w *waiter) bool { return w.differ(classAnnotations(before), classAnnotations(after)) })
}

func classAnnotations(object any) map[string]string {
	if class, _ := object.(*schedulingv1.PriorityClass); class != nil {
		return class.Annotations
	}
	return nil
}

// differ reports whether an annotation that refused the waiter has changed.
func (w *waiter) differ(before, after map[string]string) bool {
	for key := range w.annotations {
		if before[key] != after[key] {
			return true
		}
	}
	return false
}
