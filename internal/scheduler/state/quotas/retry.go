package quotas

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
)

// An attempt is what a pod's last scheduling cycle ran into.
type attempt struct {
	at time.Time
	// forGang is true if the cycle planned a whole gang.
	forGang bool
	// refused is true if the pod's quota did, and resolvable if victims might have changed that.
	refused, resolvable bool
	// mayPreempt is true if only a lack of lower priorities could keep the refusal from being resolvable.
	mayPreempt bool
	// guarded is true if nodes were kept from the pod, and yielded if it left its node to another namespace.
	guarded, yielded bool
	// claimant is set if victims were looked for.
	claimant      *claimant
	hadCandidates bool
	// retriedAt is when the pod was activated, if it has been since.
	retriedAt time.Time
}

func (l *Ledger) begin(e *entry) *attempt {
	next := &attempt{at: l.clock.Now()}
	if e.node() == "" {
		e.attempt = next
		if e.isGuard() {
			l.edit(e, func() { e.attempts++ })
		} else {
			e.attempts++
		}
		l.tried.Insert(e)
	}
	if g := e.namespace.gangs[e.Gang]; g != nil {
		g.ticket = nil
	}
	return next
}

func (last *attempt) note(a *Admission) {
	if a == nil {
		return
	}
	if last.guarded = last.guarded || a.Guarded != nil; a.Refusal.Refuses() {
		last.refused, last.resolvable = true, last.resolvable || a.Resolvable
		last.mayPreempt = last.mayPreempt || a.mayPreempt()
	}
}

// Helped returns the waiting pods of a profile that a change since their last attempt may
// let in. untried counts those that were retried after that time, and have had no cycle yet.
func (l *Ledger) Helped(profile string, retriedAfter time.Time) (pods []*v1.Pod, untried int) {
	l.lock()
	defer l.mu.Unlock()
	r := review{Ledger: l, tops: map[bool][]top{}, uses: map[*namespace]sharing.Use{}, hopeful: map[*lane]bool{}}
	for e := range l.tried {
		switch last := e.attempt; {
		case e.pod.Spec.SchedulerName != profile || e.role() == absent:
		case last.retriedAt.After(retriedAfter):
			untried++
		case last.retriedAt.IsZero() && r.helps(e, last):
			pods = append(pods, e.pod)
		}
	}
	return pods, untried
}

// Retrying records that the pods are being activated. Helped leaves them out until their next attempt.
func (l *Ledger) Retrying(pods []*v1.Pod) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, pod := range pods {
		if e := l.pods[pod.UID]; e != nil && e.attempt != nil {
			e.attempt.retriedAt = l.clock.Now()
		}
	}
}

// A review looks at all waiting pods once, and works out what they have in common only once.
type review struct {
	*Ledger
	// tops are by whether the pool is the lent one, the highest position first.
	tops map[bool][]top
	uses map[*namespace]sharing.Use
	// hopeful is false for a lane in which even a pod that requested nothing would have no candidate.
	hopeful map[*lane]bool
}

// A top is the last unit of a namespace that has a pod which may be taken.
type top struct {
	*namespace
	sharing.Unit
}

func (r review) helps(e *entry, last *attempt) bool {
	switch {
	case last.yielded, last.guarded && r.guardLiftedAt.After(last.at):
		return true
	case r.quotasAt.After(last.at):
		return last.refused || last.guarded || last.claimant != nil
	case last.refused:
		return r.refusalMayLift(e, last)
	default:
		return last.claimant != nil && r.gainedCandidate(e, last)
	}
}

func (r review) refusalMayLift(e *entry, last *attempt) bool {
	ns := e.namespace
	switch {
	case !last.resolvable && last.mayPreempt && ns.hasLowerPriority(e.Priority):
		return true // A pod that it may preempt has got a node.
	case !ns.shrankAt.After(last.at) && (!r.quotas.SharesNative(ns.name) || !r.nativeShrankAt.After(last.at)):
		return false
	case last.forGang || last.resolvable:
		return true // Only a plan, or a search for victims, can tell.
	}
	use, known := r.uses[ns]
	if !known {
		use = r.useOf(ns.name)
		r.uses[ns] = use
	}
	if e.role().isPlaced() {
		use = use.Minus(r.useBy(e, ns.name))
	}
	return !r.quotas.Admit(ns.name, e.reclaimed, e.Requests, use).Refuses()
}

// gainedCandidate passes over the candidates that the pod had already, and could not use, unless there is more room beside them.
func (r review) gainedCandidate(e *entry, last *attempt) bool {
	if e.role() != waiting {
		return false
	}
	c := *last.claimant
	if isLone := c.counted == nil && c.priority == e.Priority && c.reclaimed == e.reclaimed; isLone && !r.isHopeful(e) {
		return false
	}
	return r.anyTop(c, func(t top) bool {
		return !last.hadCandidates || t.grewAt.After(last.at) || e.namespace.shrankAt.After(last.at) ||
			c.reclaimed && r.offerGrewAt.After(last.at)
	})
}

func (r review) isHopeful(e *entry) bool {
	hopeful, known := r.hopeful[e.lane]
	if !known {
		hopeful = r.anyTop(claimant{pod: e.pod, reclaimed: e.reclaimed, priority: e.Priority}, func(top) bool { return true })
		r.hopeful[e.lane] = hopeful
	}
	return hopeful
}

// anyTop reports whether the claimant may preempt a top that matches.
func (r review) anyTop(c claimant, matches func(top) bool) bool {
	claim := r.claimToPreempt(c)
	for _, t := range r.topsOf(c.reclaimed) {
		if !claim.MayReclaimFrom(t.Position) {
			break
		}
		if t.name != c.pod.Namespace && claim.Reclaims(t.Unit) && matches(t) {
			return true
		}
	}
	return false
}

func (r review) topsOf(reclaimed bool) []top {
	tops, known := r.tops[reclaimed]
	if known {
		return tops
	}
	for h := range r.holders(reclaimed) {
		if h.standing.IsZero() {
			continue
		}
		for unit := range r.units(h) {
			if slices.ContainsFunc(unit.Pods, r.mayBeTaken) {
				tops = append(tops, top{h.namespace, unit})
				break
			}
		}
	}
	slices.SortFunc(tops, func(a, b top) int { return b.Position.Compare(a.Position) })
	r.tops[reclaimed] = tops
	return tops
}
