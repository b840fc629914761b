package roster

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ebb-scheduler/ebb/internal/gang"
)

// backoffJitter keeps two gangs from retrying in step for ever, one always just
// when the other holds the room.
const backoffJitter = 0.1

// Reserve counts a member as placed on the node. It returns false if the pod
// has meanwhile been deleted or changed gangs.
func (r *Roster) Reserve(pod *v1.Pod, node string, policy gang.Policy) (ok bool) {
	key, _ := gang.KeyOf(pod)
	r.update(func() {
		m := r.refresh(pod)
		if ok = m != nil && m.gang.key == key; !ok {
			return
		}
		// The gang is settled in Permit: a later Reserve plugin may yet fail.
		m.gang.edit(m, func() { m.seat = &seat{node: node} })
		m.gang.policy, m.gang.reserving = policy, m
		m.gang.failed.Delete(m)
	})
	return ok
}

// Permit decides for a reserved member. It must wait if timeout is positive, go
// back to the queue if there is a refusal, and otherwise bind.
func (r *Roster) Permit(pod *v1.Pod) (timeout time.Duration, refusal string) {
	r.update(func() {
		m := r.members[pod.UID]
		if m == nil || m.seat == nil {
			refusal = "the pod has been deleted or has left its PodGroup"
			return
		}
		g := m.gang
		g.reserving = nil
		if refusal = r.hold(g.key, g); refusal != "" {
			g.edit(m, func() { m.seat.revoked = true })
			return
		}
		if !g.Met() {
			timeout = g.Group.Timeout(g.policy)
			if g.waiting.Insert(m); !g.timeout.isSet() {
				r.open(g, timeout)
			}
		}
		r.settle(g)
	})
	return timeout, refusal
}

// open begins a gang's wait. The roster keeps the time itself, as a member that
// the scheduler had timed out could still be counted when the last one came.
func (r *Roster) open(g *record, timeout time.Duration) {
	r.set(&g.timeout, timeout, func() {
		r.reject(g, causeTimeout, fmt.Sprintf("only %d of %d members had a node after %s", g.Placed, g.Group.Need(), timeout))
		r.settle(g)
	})
	clear(g.failed)
	r.activate(g.pending()...)
}

// Unreserve takes a member's node away, and with it those of a gang that needs it.
func (r *Roster) Unreserve(pod *v1.Pod) {
	r.update(func() {
		m := r.members[pod.UID]
		if m == nil || m.seat == nil {
			return
		}
		g, expected := m.gang, m.seat.revoked
		g.edit(m, func() { m.seat, m.evicted = nil, false })
		g.waiting.Delete(m)
		if !expected && g.Valid() && !g.Met() && !g.backoff.isSet() {
			r.reject(g, causeMemberLost, fmt.Sprintf("member %s lost its node before it was bound", pod.Name))
		}
		r.settle(g)
	})
}

// Fail records that a member found no node, and why. It reports whether that
// made the gang give up its attempt.
func (r *Roster) Fail(pod *v1.Pod, policy gang.Policy, why func() string) (rejected bool) {
	r.update(func() {
		m := r.members[pod.UID]
		if m == nil || !m.pending() || m.gang.held() {
			return
		}
		g := m.gang
		g.policy = policy
		g.failed.Insert(m)
		if rejected = policy.GivesUp(g.Quorum, len(g.failed)); rejected {
			r.reject(g, causeNoRoom, fmt.Sprintf("only %d of %d members found a node (%s: %s)", g.Placed, g.Group.Need(), pod.Name, why()))
			r.settle(g)
		}
	})
	return rejected
}

// release lets the waiting members bind.
func (r *Roster) release(g *record) {
	r.endAttempt(g, "")
	g.backoff.stop()
	g.rejections = 0
	if g.Missing() == 0 {
		g.plan = nil
	}
}

// reject frees the waiting members' nodes and starts the backoff. Bound members stay.
func (r *Roster) reject(g *record, kind cause, why string) {
	for m := range g.waiting {
		g.edit(m, func() { m.seat.revoked = true })
	}
	g.rejections++
	g.rejectedAt, g.cause, g.plan = r.clock.Now(), why, nil
	pause := wait.Jitter(g.policy.Backoff(g.rejections), backoffJitter)
	r.set(&g.backoff, pause, func() { r.settle(g) })
	r.logger.V(2).Info("Rejected gang", "podGroup", g.key, "cause", why, "backoff", pause)
	rejectionsTotal.WithLabelValues(string(kind)).Inc()

	// A nomination keeps others off a node, and a failed attempt clears it.
	var nominated []*member
	for _, m := range g.pending() {
		if m.seat == nil && m.pod.Status.NominatedNodeName != "" {
			nominated = append(nominated, m)
		}
	}
	r.activate(nominated...)
	r.endAttempt(g, backingOff(g))
}

func (r *Roster) endAttempt(g *record, reason string) {
	for m := range g.waiting {
		r.dismiss(m, reason, deliveries)
	}
	clear(g.waiting)
	clear(g.failed)
	g.timeout.stop()
}
