package roster

import (
	"time"

	v1 "k8s.io/api/core/v1"
)

// releaseRetry is the longest pause before what is left of a stranded gang is released again.
const releaseRetry = 10 * time.Second

// WatchPartial is told of a member that found no node. If its gang is partly
// bound, and still so after the timeout, release is called with the bound members,
// and again for as long as any stay. No lock is held meanwhile.
//
// Only a leader schedules, so a standby releases nothing, and a new leader counts afresh.
func (r *Roster) WatchPartial(pod *v1.Pod, timeout time.Duration, release func(bound []*v1.Pod)) {
	r.update(func() {
		if m := r.members[pod.UID]; m != nil && m.gang.partial() && !m.gang.stranded.isSet() {
			r.set(&m.gang.stranded, timeout, func() { r.strand(m.gang, false, min(timeout, releaseRetry), release) })
		}
	})
}

func (r *Roster) strand(g *record, begun bool, retry time.Duration, release func([]*v1.Pod)) {
	// A gang with too few pods may be winding down, and one with a plan or enough seats is about to be whole.
	due := g.Missing() > 0 && (begun || g.Eligible >= g.Group.Need() && g.plan == nil)
	r.set(&g.stranded, retry, func() { r.strand(g, begun || due, retry, release) })
	if !due {
		return
	}
	var bound []*v1.Pod
	for _, m := range g.members {
		if m.count().Bound > 0 {
			bound = append(bound, m.pod)
		}
	}
	r.effects = append(r.effects, func() { release(bound) })
}
