package quotas

import (
	"cmp"
	"iter"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
)

// A claimant is a pod that looks for victims, or the members that a gang needs.
type claimant struct {
	pod       *v1.Pod
	reclaimed bool
	priority  int32
	// wants is what it requests, and counted the part of the namespace's placed and waiting pods that this replaces.
	wants, counted resources.List
}

// Candidates are the pods of other namespaces that one preemptor may take capacity back from.
type Candidates struct {
	quotas    *sharing.Quotas
	preemptor sharing.Party
	pods      sets.Set[types.UID]
	holders   []holder
	draft     *Draft // nil for a lone pod
	// restrained is true if an invalid quota may have kept pods from being candidates.
	restrained bool
}

// A holder is a namespace with placed pods in a pool.
type holder struct {
	*namespace
	reclaimed bool
	share     sharing.Share
	placed    resources.List
	standing  sharing.Standing
}

// Shares reports whether the pod's victims may be of any priority.
func (l *Ledger) Shares(pod *v1.Pod) bool {
	if l == nil {
		return false
	}
	l.lock()
	defer l.mu.Unlock()
	return l.decidesVictims(pod) && l.quotas.PoolOf(pod.Namespace, l.classifier.IsReclaimed(pod)) != sharing.Ungoverned
}

func (l *Ledger) decidesVictims(pod *v1.Pod) bool {
	return l.governs(pod) && (pod.Spec.Priority == nil || *pod.Spec.Priority < scheduling.SystemCriticalPriority)
}

// Candidates returns nil if priority alone decides for the pod: if it is critical, or its profile does not run CapacityScheduling.
func (l *Ledger) Candidates(pod *v1.Pod) *Candidates {
	if l == nil {
		return nil
	}
	l.lock()
	defer l.mu.Unlock()
	if !l.decidesVictims(pod) {
		return nil
	}
	described, reclaimed := l.describe(pod)
	c := claimant{pod: pod, reclaimed: reclaimed, priority: described.Priority, wants: described.Requests}
	last := &attempt{}
	if e := l.pods[pod.UID]; e != nil {
		if last = cmp.Or(e.attempt, last); e.role().isPlaced() {
			c.counted = e.Requests
		}
	}
	return l.candidates(c, last)
}

func (l *Ledger) candidates(c claimant, last *attempt) *Candidates {
	found := &Candidates{quotas: l.quotas, preemptor: sharing.Party{Namespace: c.pod.Namespace, Reclaimed: c.reclaimed}, pods: sets.New[types.UID]()}
	claim := l.claimToPreempt(c)
	if found.restrained = claim != l.claimOf(c); claim.MayReclaimFrom(sharing.Highest) {
		for h := range l.holders(c.reclaimed) {
			if h.name == c.pod.Namespace || !claim.MayReclaimFrom(h.standing) {
				continue
			}
			before := len(found.pods)
			for unit := range l.units(h) {
				if !claim.Reclaims(unit) {
					break
				}
				for _, pod := range unit.Pods {
					if l.mayBeTaken(pod) {
						found.pods.Insert(pod.UID)
					}
				}
			}
			if len(found.pods) > before {
				found.holders = append(found.holders, h)
			}
		}
	}
	last.claimant, last.hadCandidates = &c, len(found.pods) > 0
	return found
}

func (l *Ledger) claimOf(c claimant) sharing.Claim {
	return sharing.Claim{
		Pool: l.quotas.PoolOf(c.pod.Namespace, c.reclaimed), TolerancePercent: l.tolerances[c.pod.Spec.SchedulerName],
		Standing: l.pool(c.reclaimed).Share(c.pod.Namespace).Standing(l.claimed(c)),
	}
}

// claimToPreempt is less than claimOf while a quota is invalid.
func (l *Ledger) claimToPreempt(c claimant) sharing.Claim {
	return l.pool(c.reclaimed).Restrained(l.claimOf(c), l.claimed(c), func(namespace string) resources.List {
		if ns := l.namespaces[namespace]; ns != nil {
			return ns.part(c.reclaimed).placed.list()
		}
		return nil
	})
}

// claimed returns what the claimant requests, with the pods of its namespace that come before it.
func (l *Ledger) claimed(c claimant) resources.List {
	if ns := l.namespaces[c.pod.Namespace]; ns != nil {
		return sharing.Sum(sharing.Minus(ns.part(c.reclaimed).ahead(c.priority), c.counted), c.wants)
	}
	return c.wants
}

// holders yields the namespaces of a pool that may lose pods.
func (l *Ledger) holders(reclaimed bool) iter.Seq[holder] {
	return func(yield func(holder) bool) {
		pool := l.pool(reclaimed)
		for name, ns := range l.namespaces {
			if p := ns.part(reclaimed); len(p.members) > 0 && l.quotas.PoolOf(name, reclaimed) == pool.Kind && !l.quotas.IsInvalid(name) {
				share, placed := pool.Share(name), p.placed.list()
				if !yield(holder{ns, reclaimed, share, placed, share.Standing(placed)}) {
					return
				}
			}
		}
	}
}

func (l *Ledger) units(h holder) iter.Seq[sharing.Unit] {
	return h.share.Units(h.part(h.reclaimed).ordered(), h.placed, func(key gang.Key) int {
		switch quorum := l.quorum(key); {
		case !quorum.Valid():
			return 0
		case quorum.Group.Indivisible:
			return math.MaxInt
		default:
			return quorum.Need()
		}
	})
}

// mayBeTaken leaves out the pods that have no node yet, the critical ones, and those that would not wait for their turn afterwards.
func (l *Ledger) mayBeTaken(pod *sharing.Pod) bool {
	e := l.pods[pod.UID]
	return e.role() == running && l.decidesVictims(e.pod)
}

// BasisFor says what decides whether a pod is a candidate.
func (c *Candidates) BasisFor(pod sharing.Party) sharing.Basis {
	return c.quotas.BasisOf(c.preemptor, pod)
}

// AreRestrained reports whether an invalid quota may have kept pods from being candidates. It is false for nil.
func (c *Candidates) AreRestrained() bool { return c != nil && c.restrained }

// Has reports whether a pod whose basis is its namespace's share is a candidate.
func (c *Candidates) Has(pod types.UID) bool { return c.pods.Has(pod) }

// Namespaces returns those that have candidates: the highest standing first, then by name.
func (c *Candidates) Namespaces() []string {
	holders := slices.Clone(c.holders)
	if c.draft != nil {
		for i, h := range holders {
			holders[i].standing = h.share.Standing(sharing.Minus(h.placed, c.draft.taken[h.part(h.reclaimed)]))
		}
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Or(b.standing.Compare(a.standing), cmp.Compare(a.name, b.name)) })
	names := make([]string, len(holders))
	for i, h := range holders {
		names[i] = h.name
	}
	return names
}
