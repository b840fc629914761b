package quotas

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
)

// An Admission is what sharing has against a pod in one scheduling cycle.
type Admission struct {
	// Refusal holds on every node. Resolvable is true if the namespace has a pod that this one may preempt.
	Refusal    sharing.Refusal
	Resolvable bool
	// Guarded are the nodes that are kept for pods of other namespaces. Upstream keeps
	// a nominated node only from lower priorities, so a victim's replacement would take it back.
	Guarded sets.Set[string]

	ledger    *Ledger
	quotas    *sharing.Quotas
	namespace string
	reclaimed bool
	pod       sharing.Pod
	use       sharing.Use
	// credited are the pods that a dry run has removed.
	credited map[types.UID]sharing.Use
}

// Attempt begins a pod's scheduling cycle. It returns nil if the pod may go to any node.
func (l *Ledger) Attempt(pod *v1.Pod) *Admission {
	l.lock()
	defer l.mu.Unlock()
	e := l.refresh(pod)
	if e == nil {
		described, reclaimed := l.describe(pod)
		return l.admit(pod, described, reclaimed, nil)
	}
	a := l.admit(pod, e.Pod, e.reclaimed, nil)
	l.begin(e).note(a)
	return a
}

// Try is Attempt for a trial cycle, in which the pod may differ from the informer's. The draft is nil outside a gang's plan.
func (l *Ledger) Try(pod *v1.Pod, draft *Draft) *Admission {
	l.lock()
	defer l.mu.Unlock()
	described, reclaimed := l.describe(pod)
	a := l.admit(pod, described, reclaimed, draft)
	if draft != nil {
		draft.attempt.note(a)
	}
	return a
}

func (l *Ledger) admit(pod *v1.Pod, described sharing.Pod, reclaimed bool, draft *Draft) *Admission {
	if l.quotas.Of(pod.Namespace) == nil && len(l.guards) == 0 {
		return nil
	}
	a := &Admission{ledger: l, quotas: l.quotas, namespace: pod.Namespace, reclaimed: reclaimed, pod: described}
	if l.quotas.Of(pod.Namespace) != nil {
		// The scheduler's cache may have heard first that a victim is gone.
		if a.decide(draft); a.Refusal.Refuses() && l.refreshLeaving(pod.Namespace) {
			a.decide(draft)
		}
		ns := l.namespaces[pod.Namespace]
		a.Resolvable = ns != nil && a.mayPreempt() && ns.hasLowerPriority(described.Priority)
	}
	if a.Guarded = l.guardedFrom(a); a.Guarded == nil && !a.Refusal.Refuses() {
		return nil
	}
	return a
}

func (a *Admission) mayPreempt() bool { return a.quotas.MayPreemptForQuota(a.namespace, a.reclaimed) }

func (a *Admission) decide(draft *Draft) {
	l := a.ledger
	if a.use = l.useOf(a.namespace); draft != nil {
		a.use = a.use.Plus(draft.added).Minus(draft.removed)
	} else {
		a.use = a.use.Minus(l.useBy(l.pods[a.pod.UID], a.namespace))
	}
	a.judge()
}

func (a *Admission) judge() {
	a.Refusal = a.quotas.Admit(a.namespace, a.reclaimed, a.pod.Requests, a.use)
}

// refreshLeaving reports whether a terminating pod of the namespace has turned out to be gone.
func (l *Ledger) refreshLeaving(namespace string) (anyGone bool) {
	if ns := l.namespaces[namespace]; ns != nil {
		for _, e := range ns.leaving.UnsortedList() {
			anyGone = l.refresh(e.pod) == nil || anyGone
		}
	}
	return anyGone
}

func (l *Ledger) useOf(namespace string) sharing.Use {
	use := sharing.Use{Pool: l.nativeUse.list()}
	if ns := l.namespaces[namespace]; ns != nil {
		use.Held, use.Online = ns.held.list(), ns.online.placed.list()
	}
	return use
}

// useBy returns a pod's part in the use of a namespace, which need not be its own. The entry may be nil.
func (l *Ledger) useBy(e *entry, namespace string) sharing.Use {
	if e == nil {
		return sharing.Use{}
	}
	return l.useAs(e, e.role(), namespace)
}

func (l *Ledger) useAs(e *entry, role role, namespace string) (use sharing.Use) {
	isOwn, isOnline := e.namespace.name == namespace, role.isPlaced() && !e.reclaimed
	if isOwn && (role.isPlaced() || role == leaving) {
		use.Held = e.Requests
	}
	if isOwn && isOnline {
		use.Online = e.Requests
	}
	if isOnline && l.quotas.SharesNative(e.namespace.name) {
		use.Pool = e.Requests
	}
	return use
}

// guardedFrom leaves out the pod's own nominated node: whoever came there later has left it room.
func (l *Ledger) guardedFrom(a *Admission) (nodes sets.Set[string]) {
	pool := l.quotas.PoolOf(a.namespace, a.reclaimed)
	if pool == sharing.Ungoverned || a.pod.Priority >= scheduling.SystemCriticalPriority {
		return nil
	}
	own := l.pods[a.pod.UID]
	for guard := range l.guards {
		if guard.Priority < a.pod.Priority && guard.namespace.name != a.namespace && l.governs(guard.pod) &&
			l.quotas.PoolOf(guard.namespace.name, guard.reclaimed) == pool && (own == nil || own.nominee != guard.nominee) {
			if nodes == nil {
				nodes = sets.New[string]()
			}
			nodes.Insert(guard.nominee)
		}
	}
	return nodes
}

// Clone returns a copy for a dry run.
func (a *Admission) Clone() *Admission {
	clone := *a
	clone.credited = maps.Clone(a.credited)
	return &clone
}

// Remove decides again as if a victim were gone.
func (a *Admission) Remove(victim *v1.Pod) {
	if a.quotas.Of(a.namespace) == nil {
		return
	}
	a.ledger.lock()
	use := a.ledger.useBy(a.ledger.pods[victim.UID], a.namespace)
	a.ledger.mu.Unlock()
	if a.credited == nil {
		a.credited = map[types.UID]sharing.Use{}
	}
	a.credited[victim.UID], a.use = use, a.use.Minus(use)
	a.judge()
}

// Add undoes Remove. Any other pod that a dry run adds is nominated, and so counts already.
func (a *Admission) Add(pod *v1.Pod) {
	if use, ok := a.credited[pod.UID]; ok {
		delete(a.credited, pod.UID)
		a.use = a.use.Plus(use)
		a.judge()
	}
}
