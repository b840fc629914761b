package gangs

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

// A Status is a gang at one moment.
type Status struct {
	gang.Quorum
	// Waiting counts the members in Permit.
	Waiting int
	// AwaitingVictims is true if the gang has preempted, and its victims were there when last looked for.
	AwaitingVictims bool
	// BlockedReason says why no member may take a node now. If it is empty, the Quorum is valid.
	BlockedReason string
}

// Status returns how a gang stands.
func (m *Manager) Status(key gang.Key) Status {
	m.mu.RLock()
	defer m.mu.RUnlock()
	g := m.records[key]
	if g == nil {
		return Status{BlockedReason: m.blockedReason(key, &gangState{})}
	}
	return Status{Quorum: g.Quorum, Waiting: len(g.waiting), AwaitingVictims: g.plan != nil, BlockedReason: m.blockedReason(key, g)}
}

func (m *Manager) blockedReason(key gang.Key, g *gangState) string {
	switch {
	case g.Group == nil && m.crdMissing:
		return fmt.Sprintf("PodGroup %.253q cannot exist: the CRD %s is not installed", key.Name, gang.Resource.GroupResource())
	case g.Group == nil:
		return fmt.Sprintf("PodGroup %.253q does not exist in namespace %s", key.Name, key.Namespace)
	case g.Group.Err != nil:
		return fmt.Sprintf("PodGroup %s is invalid: %.400s", key.Name, g.Group.Err)
	case g.Short():
		return fmt.Sprintf("PodGroup %s has %d of the %d members that it needs", key.Name, g.Eligible, g.Group.Need())
	case g.blocked():
		return backingOff(g)
	default:
		return ""
	}
}

func backingOff(g *gangState) string {
	return fmt.Sprintf("PodGroup %s is backing off: %s", g.key.Name, g.cause)
}

// Enqueue reports whether a pod that names a gang may enter the queue, and fixes
// its place there. One that may not is activated later.
func (m *Manager) Enqueue(pod *v1.Pod) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	mem := m.members[pod.UID]
	if mem == nil {
		return false
	}
	mem.since, mem.queued = mem.gang.since(), true
	return !mem.gang.quietPeriod.isSet()
}

// Since returns a member's time in the queue's order.
func (m *Manager) Since(pod *v1.Pod) time.Time {
	m.mu.RLock()
	defer m.mu.RUnlock()
	switch mem := m.members[pod.UID]; {
	case mem == nil:
		return time.Time{}
	case !mem.queued:
		return mem.gang.since()
	default:
		return mem.since
	}
}
