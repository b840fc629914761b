package roster

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/gang"
)

// A Standing is a gang at one moment.
type Standing struct {
	gang.Quorum
	// Waiting counts the members in Permit.
	Waiting int
	// Awaiting is true if the gang has preempted, and its victims were there when last looked for.
	Awaiting bool
	// Hold says why no member may take a node now. If it is empty, the Quorum is valid.
	Hold string
}

// Standing returns how a gang stands.
func (r *Roster) Standing(key gang.Key) Standing {
	r.mu.RLock()
	defer r.mu.RUnlock()
	g := r.records[key]
	if g == nil {
		return Standing{Hold: r.hold(key, &record{})}
	}
	return Standing{Quorum: g.Quorum, Waiting: len(g.waiting), Awaiting: g.plan != nil, Hold: r.hold(key, g)}
}

func (r *Roster) hold(key gang.Key, g *record) string {
	switch {
	case g.Group == nil && r.crdMissing:
		return fmt.Sprintf("PodGroup %.253q cannot exist: the CRD %s is not installed", key.Name, gang.Resource.GroupResource())
	case g.Group == nil:
		return fmt.Sprintf("PodGroup %.253q does not exist in namespace %s", key.Name, key.Namespace)
	case g.Group.Err != nil:
		return fmt.Sprintf("PodGroup %s is invalid: %.400s", key.Name, g.Group.Err)
	case g.Short():
		return fmt.Sprintf("PodGroup %s has %d of the %d members that it needs", key.Name, g.Eligible, g.Group.Need())
	case g.held():
		return backingOff(g)
	default:
		return ""
	}
}

func backingOff(g *record) string {
	return fmt.Sprintf("PodGroup %s is backing off: %s", g.key.Name, g.cause)
}

// Enqueue reports whether a pod that names a gang may enter the queue, and fixes
// its place there. One that may not is activated later.
func (r *Roster) Enqueue(pod *v1.Pod) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.members[pod.UID]
	if m == nil {
		return false
	}
	m.since, m.queued = m.gang.since(), true
	return !m.gang.gathering.isSet()
}

// Since returns a member's time in the queue's order.
func (r *Roster) Since(pod *v1.Pod) time.Time {
	r.mu.RLock()
	defer r.mu.RUnlock()
	switch m := r.members[pod.UID]; {
	case m == nil:
		return time.Time{}
	case !m.queued:
		return m.gang.since()
	default:
		return m.since
	}
}
