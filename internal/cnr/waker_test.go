package cnr

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// activations records the names of the pods that were retried.
type activations []string

func (a *activations) Activate(_ klog.Logger, pods map[string]*v1.Pod) {
	for _, pod := range pods {
		*a = append(*a, pod.Name)
	}
}

func podOn(name, node string) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)}, Spec: v1.PodSpec{NodeName: node}}
}

// wakerOf returns a waker of these pods, and a function that hands it one change.
func wakerOf(t *testing.T, pods ...*v1.Pod) (w *Waker, change func() (retried []string)) {
	store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for _, pod := range pods {
		if err := store.Add(pod); err != nil {
			t.Fatal(err)
		}
	}
	w = &Waker{source: &Source{}, pods: corelisters.NewPodLister(store), waiting: map[types.UID]*waiter{}}
	return w, func() []string {
		var retried activations
		w.queue = &retried
		w.note(Change{})
		w.wake(t.Context())
		return retried
	}
}

func always(Change) bool { return true }

func TestOnlyPendingPodsThatAreHelpedAreRetriedAndOnlyOnce(t *testing.T) {
	helped, unhelped := podOn("helped", ""), podOn("unhelped", "")
	w, change := wakerOf(t, helped, unhelped, podOn("bound", "n"))
	w.Watch(helped, always)
	w.Watch(unhelped, func(Change) bool { return false })
	w.Watch(podOn("bound", ""), always)
	w.Watch(podOn("deleted", ""), always)

	if first, second := change(), change(); !slices.Equal(first, []string{"helped"}) || second != nil {
		t.Errorf("retried %q and then %q, want the helped pod and then none", first, second)
	}
	if w.sweep(t.Context()); len(w.waiting) != 1 || w.waiting[unhelped.UID] == nil {
		t.Errorf("remembers %v, want the unhelped pod alone", w.waiting)
	}
}

func TestACycleMayStartWhileChangesAreTried(t *testing.T) {
	pod := podOn("p", "")
	w, change := wakerOf(t, pod)
	w.Watch(pod, func(Change) bool {
		if !w.mu.TryLock() {
			t.Fatal("Watch would have to wait")
		}
		w.mu.Unlock()
		w.Watch(pod, always)
		return true
	})
	if first, second := change(), change(); len(first) != 1 || len(second) != 1 {
		t.Errorf("retried %q and then %q, want the pod once for each Watch", first, second)
	}
}
