// Package tracker holds what a scheduler knows about preemption before the API
// server shows it: which pods are about to go, and what that leaves of their
// budgets. It cannot be derived, and all profiles share it.
package tracker

import (
	"sync"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/informers"
	policyinformers "k8s.io/client-go/informers/policy/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/ebb-scheduler/ebb/internal/preempt/budget"
)

// maxSightings bounds the memory of what has been reported. Past it, the
// oldest may be reported again.
const maxSightings = 1 << 16

// A Listener hears of changes that may let a waiting preemptor go on. It is
// called with no lock held.
type Listener interface {
	// BudgetEased is called when a budget gains room, changes its spec or is deleted.
	BudgetEased(budget.Key)
	// VictimSpared is called when a pod that was about to go stays after all.
	VictimSpared(types.UID)
}

// A Tracker is an informer of PodDisruptionBudgets, so that the scheduler
// starts it and schedules nothing before the ledger is complete.
type Tracker struct {
	cache.SharedIndexInformer
	handler cache.ResourceEventHandlerRegistration
	clock   clock.WithDelayedExecution
	ledger  *budget.Ledger

	mu         sync.Mutex
	listeners  []Listener
	departures map[string]map[types.UID]*Departure // by node
	sightings  *lru.Cache
}

// trackerKey is the Tracker's slot in an informer factory.
type trackerKey struct{ policyv1.PodDisruptionBudget }

// WatchedResource lets the readiness check ask for the right to read it.
func (*trackerKey) WatchedResource() schema.GroupVersionResource {
	return policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")
}

// For returns the factory's tracker, adding one on the given clock if it has none.
func For(factory informers.SharedInformerFactory, clk clock.WithDelayedExecution) *Tracker {
	return factory.InformerFor(&trackerKey{}, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
		return newTracker(policyinformers.NewPodDisruptionBudgetInformer(client, metav1.NamespaceAll, resync, cache.Indexers{}), clk)
	}).(*Tracker)
}

func newTracker(informer cache.SharedIndexInformer, clk clock.WithDelayedExecution) *Tracker {
	t := &Tracker{
		SharedIndexInformer: informer,
		clock:               clk,
		departures:          map[string]map[types.UID]*Departure{},
		sightings:           lru.New(maxSightings),
	}
	t.ledger = budget.NewLedger(func(key budget.Key) { t.notify(func(l Listener) { l.BudgetEased(key) }) })

	var err error
	t.handler, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { t.ledger.Set(object.(*policyv1.PodDisruptionBudget)) },
		UpdateFunc: func(_, object any) { t.ledger.Set(object.(*policyv1.PodDisruptionBudget)) },
		DeleteFunc: func(object any) {
			if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
				t.ledger.Delete(name.AsNamespacedName())
			}
		},
	})
	utilruntime.Must(err) // It fails only on an informer that has stopped.
	return t
}

// HasSynced is true once the first list is in the ledger, not merely in the informer.
func (t *Tracker) HasSynced() bool { return t.handler.HasSynced() }

// HasSyncedChecker is HasSynced for those who wait.
func (t *Tracker) HasSyncedChecker() cache.DoneChecker { return t.handler.HasSyncedChecker() }

// Clock returns the scheduler's clock. A what-if run adds its tracker first, with a clock that stands still.
func (t *Tracker) Clock() clock.WithDelayedExecution { return t.clock }

// Budgets returns the budgets, less the open charges.
func (t *Tracker) Budgets() *budget.View { return t.ledger.View() }

// Listen adds a listener for good.
func (t *Tracker) Listen(l Listener) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listeners = append(t.listeners, l)
}

func (t *Tracker) notify(tell func(Listener)) {
	t.mu.Lock()
	listeners := t.listeners
	t.mu.Unlock()
	for _, l := range listeners {
		tell(l)
	}
}

// FirstSighting reports whether no profile has seen this fault in this object before.
func (t *Tracker) FirstSighting(object types.UID, fault string) bool {
	key := [2]string{string(object), fault}
	t.mu.Lock()
	defer t.mu.Unlock()
	_, seen := t.sightings.Get(key)
	t.sightings.Add(key, nil)
	return !seen
}
