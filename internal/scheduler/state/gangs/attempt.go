package gangs

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

// backoffJitter keeps two gangs from retrying in step for ever, one always just
// when the other holds the room.
const backoffJitter = 0.1

// Reserve counts a member as placed on the node. It returns false if the pod
// has meanwhile been deleted or changed gangs.
func (m *Manager) Reserve(pod *v1.Pod, node string, policy gang.Policy) (ok bool) {
	key, _ := gang.KeyOf(pod)
	m.update(func() {
		mem := m.refresh(pod)
		if ok = mem != nil && mem.gang.key == key; !ok {
			return
		}
		// The gang is settled in Permit: a later Reserve plugin may yet fail.
		mem.gang.edit(mem, func() { mem.reservation = &reservation{node: node} })
		mem.gang.policy, mem.gang.reserving = policy, mem
		mem.gang.failed.Delete(mem)
	})
	return ok
}

// Permit decides for a reserved member. It must wait if timeout is positive, go
// back to the queue if there is a refusal, and otherwise bind.
func (m *Manager) Permit(pod *v1.Pod) (timeout time.Duration, refusal string) {
	m.update(func() {
		mem := m.members[pod.UID]
		if mem == nil || mem.reservation == nil {
			refusal = "the pod has been deleted or has left its PodGroup"
			return
		}
		g := mem.gang
		g.reserving = nil
		if refusal = m.blockedReason(g.key, g); refusal != "" {
			g.edit(mem, func() { mem.reservation.revoked = true })
			return
		}
		if !g.Met() {
			timeout = g.Group.Timeout(g.policy)
			if g.waiting.Insert(mem); !g.timeout.isSet() {
				m.open(g, timeout)
			}
		}
		m.reconcile(g)
	})
	return timeout, refusal
}

// open begins a gang's wait. The gang manager keeps the time itself, as a member that
// the scheduler had timed out could still be counted when the last one came.
func (m *Manager) open(g *gangState, timeout time.Duration) {
	m.set(&g.timeout, timeout, func() {
		m.reject(g, causeTimeout, fmt.Sprintf("only %d of %d members had a node after %s", g.Placed, g.Group.Need(), timeout))
		m.reconcile(g)
	})
	clear(g.failed)
	m.activate(g.pending()...)
}

// Unreserve takes a member's node away, and with it those of a gang that needs it.
func (m *Manager) Unreserve(pod *v1.Pod) {
	m.update(func() {
		mem := m.members[pod.UID]
		if mem == nil || mem.reservation == nil {
			return
		}
		g, expected := mem.gang, mem.reservation.revoked
		g.edit(mem, func() { mem.reservation, mem.evicted = nil, false })
		g.waiting.Delete(mem)
		if !expected && g.Valid() && !g.Met() && !g.backoff.isSet() {
			m.reject(g, causeMemberLost, fmt.Sprintf("member %s lost its node before it was bound", pod.Name))
		}
		m.reconcile(g)
	})
}

// Fail records that a member found no node, and why. It reports whether that
// made the gang give up its attempt.
func (m *Manager) Fail(pod *v1.Pod, policy gang.Policy, why func() string) (rejected bool) {
	m.update(func() {
		mem := m.members[pod.UID]
		if mem == nil || !mem.pending() || mem.gang.blocked() {
			return
		}
		g := mem.gang
		g.policy = policy
		g.failed.Insert(mem)
		if rejected = policy.GivesUp(g.Quorum, len(g.failed)); rejected {
			m.reject(g, causeNoRoom, fmt.Sprintf("only %d of %d members found a node (%s: %s)", g.Placed, g.Group.Need(), pod.Name, why()))
			m.reconcile(g)
		}
	})
	return rejected
}

// release lets the waiting members bind.
func (m *Manager) release(g *gangState) {
	m.endAttempt(g, "")
	g.backoff.stop()
	g.rejections = 0
	if g.Missing() == 0 {
		g.plan = nil
	}
}

// reject frees the waiting members' nodes and starts the backoff. Bound members stay.
func (m *Manager) reject(g *gangState, kind cause, why string) {
	for mem := range g.waiting {
		g.edit(mem, func() { mem.reservation.revoked = true })
	}
	g.rejections++
	g.rejectedAt, g.cause, g.plan = m.clock.Now(), why, nil
	pause := wait.Jitter(g.policy.Backoff(g.rejections), backoffJitter)
	m.set(&g.backoff, pause, func() { m.reconcile(g) })
	m.logger.V(2).Info("Rejected gang", "podGroup", g.key, "cause", why, "backoff", pause)
	rejectionsTotal.WithLabelValues(string(kind)).Inc()

	// A nomination keeps others off a node, and a failed attempt clears it.
	var nominated []*member
	for _, mem := range g.pending() {
		if mem.reservation == nil && mem.pod.Status.NominatedNodeName != "" {
			nominated = append(nominated, mem)
		}
	}
	m.activate(nominated...)
	m.endAttempt(g, backingOff(g))
}

func (m *Manager) endAttempt(g *gangState, reason string) {
	for mem := range g.waiting {
		m.endWait(mem, reason, deliveries)
	}
	clear(g.waiting)
	clear(g.failed)
	g.timeout.stop()
}
