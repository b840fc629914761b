// Package quotas keeps a scheduler's account of what each namespace holds and waits for, beside the
// ElasticQuotas and the offers. All profiles share one, as they share the capacity.
//
// The sums follow the pod informer, so that no scheduling cycle has to add up the cluster. What the informer
// does not show yet comes from the plugins: assumed pods, nominations and chosen victims.
package quotas

import (
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
)

// offerSource is the part of reports.Source that a Ledger needs.
type offerSource interface {
	View() *reports.View
	Now() time.Time
}

// offerChanges is a reports.ChangeTracker.
type offerChanges interface {
	Take() (nodes []string, all bool)
}

// A Ledger is safe for concurrent use. It never calls the queue, which calls it with its own lock held.
type Ledger struct {
	clock      clock.PassiveClock
	classifier qos.Classifier
	lister     corelisters.PodLister
	offers     offerSource
	changes    offerChanges
	// quorum returns how a gang stands. It is not valid if the scheduler knows no such gang.
	quorum func(gang.Key) gang.Quorum

	mu sync.Mutex
	// tolerances has the profiles that run CapacityScheduling.
	tolerances map[string]int64
	// objects are all ElasticQuotas, by namespace and name. quotas is made of them, once it is needed.
	objects  map[string]map[string]*sharing.Quota
	quotas   *sharing.Quotas
	quotasAt time.Time

	// loaded is true once the informer's first list is counted.
	loaded     bool
	pods       map[types.UID]*entry
	namespaces map[string]*namespace
	nodes      map[string]*node
	// lentTotal is that of the lent pool, and nativeUse what the pods of the native pool request.
	lentTotal      lentSum
	nativeUse      tally
	nativeShrankAt time.Time
	// offerGrewAt is when any node last came to offer more.
	offerGrewAt time.Time
	// guards are the pods that are nominated to room which they took back from another namespace.
	guards        sets.Set[*entry]
	guardLiftedAt time.Time
	// tried are the pods that have had a scheduling cycle, and have no node.
	tried sets.Set[*entry]
}

func newLedger(clk clock.PassiveClock, classifier qos.Classifier, lister corelisters.PodLister, offers offerSource, changes offerChanges, quorum func(gang.Key) gang.Quorum) *Ledger {
	return &Ledger{
		clock: clk, classifier: classifier, lister: lister, offers: offers, changes: changes, quorum: quorum,
		tolerances: map[string]int64{}, objects: map[string]map[string]*sharing.Quota{},
		pods: map[types.UID]*entry{}, namespaces: map[string]*namespace{}, nodes: map[string]*node{},
		guards: sets.New[*entry](), tried: sets.New[*entry](),
	}
}

// Govern records that a profile runs CapacityScheduling.
func (l *Ledger) Govern(profile string, tolerancePercent int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tolerances[profile] = tolerancePercent
}

func (l *Ledger) governs(pod *v1.Pod) bool {
	_, ok := l.tolerances[pod.Spec.SchedulerName]
	return ok
}

// lock is for a decision. It brings in the quotas and offers that have changed since the last.
func (l *Ledger) lock() {
	l.mu.Lock()
	l.readOffers()
	if l.quotas != nil {
		return
	}
	var all []*sharing.Quota
	for _, byName := range l.objects {
		all = slices.AppendSeq(all, maps.Values(byName))
	}
	l.quotas, l.nativeUse = sharing.NewQuotas(all), nil
	for name, ns := range l.namespaces {
		if l.quotas.SharesNative(name) {
			l.nativeUse.addAll(ns.online.placed)
		}
	}
}

// setQuota takes in an ElasticQuota, or with nil its deletion. It returns those of the namespace if a limit may have changed.
func (l *Ledger) setQuota(namespace, name string, quota *sharing.Quota) []*sharing.Quota {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch old := l.objects[namespace][name]; {
	case quota == nil:
		if delete(l.objects[namespace], name); len(l.objects[namespace]) == 0 {
			delete(l.objects, namespace)
		}
	case old != nil && old.SameSpec(quota): // The controller writes the status whenever a pod comes or goes.
		return nil
	case l.objects[namespace] == nil:
		l.objects[namespace] = map[string]*sharing.Quota{name: quota}
	default:
		l.objects[namespace][name] = quota
	}
	l.quotas, l.quotasAt = nil, l.clock.Now()
	return slices.Collect(maps.Values(l.objects[namespace]))
}

// pool returns that of a namespace's reclaimed or online pods.
func (l *Ledger) pool(reclaimed bool) sharing.Pool {
	if reclaimed {
		return l.quotas.Lent(l.lentTotal.amounts())
	}
	return l.quotas.Native()
}

// Nominate records a pod's nominated node, or with "" that it has none.
func (l *Ledger) Nominate(pod *v1.Pod, node string) {
	l.update(pod, func(e *entry) { e.nominee = node })
}

// Guard is Nominate for room that the pod takes back from another namespace.
func (l *Ledger) Guard(pod *v1.Pod, node string) {
	l.update(pod, func(e *entry) { e.nominee, e.guarded = node, node })
}

// Evict stops counting as placed a pod that preemption has picked.
func (l *Ledger) Evict(pod *v1.Pod) {
	l.update(pod, func(e *entry) { e.evicted = e.node() != "" })
}

// CancelEviction undoes Evict for a pod that lives on.
func (l *Ledger) CancelEviction(pod *v1.Pod) {
	l.update(pod, func(e *entry) { e.evicted = false })
}

// Reserve counts a pod on the node that it is assumed on.
func (l *Ledger) Reserve(pod *v1.Pod, node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.pods[pod.UID]
	if e == nil { // Its binding will fail, and Unreserve remove it, unless this is a what-if run.
		unbound := *pod
		unbound.Spec.NodeName = ""
		e = l.add(&unbound)
	}
	if e.pod.Spec.NodeName == "" {
		l.edit(e, func() { e.assumed, e.nominee, e.guarded, e.evicted = node, "", "", false })
	}
}

// Unreserve undoes Reserve.
func (l *Ledger) Unreserve(pod *v1.Pod) {
	l.update(pod, func(e *entry) {
		if e.assumed != "" {
			e.assumed, e.evicted = "", false
		}
	})
}

// update changes a pod's entry, unless the pod is gone. A nil ledger, as a scheduler without CapacityScheduling has, ignores it.
func (l *Ledger) update(pod *v1.Pod, change func(*entry)) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if e := l.refresh(pod); e != nil {
		l.edit(e, func() { change(e) })
	}
}
