package roster

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/gang"
)

// A record is one gang. It lasts while the gang has a PodGroup or a member.
type record struct {
	key gang.Key
	gang.Quorum
	members map[types.UID]*member
	// settled is the gang as of the last change that was acted on.
	settled outlook

	// The attempt to start that is under way.
	policy  gang.Policy // of the profile that last scheduled a member
	waiting sets.Set[*member]
	failed  sets.Set[*member]
	timeout alarm
	plan    *Plan
	// reserving is the member between Reserve and Permit, whose seat a later plugin may yet refuse.
	reserving *member

	// The attempts before it.
	rejections int
	rejectedAt time.Time
	cause      string
	backoff    alarm

	// gathering is set while members keep arriving and there are not enough yet.
	gathering     alarm
	gatheringFrom time.Time

	// stranded is set from when a member of a partial gang finds no node, until the gang is whole or unbound.
	stranded alarm
}

// An outlook is what decides whether a gang's pending members are worth a try.
type outlook struct {
	valid, open, met bool
	need             int
	surplus          int
}

func (g *record) outlook() outlook {
	if !g.Valid() {
		return outlook{}
	}
	return outlook{valid: true, open: !g.held(), met: g.Met(), need: g.Group.Need(), surplus: g.Surplus()}
}

// incomplete reports whether the gang lacks its PodGroup or members.
func (g *record) incomplete() bool { return !g.Valid() || g.Short() }

// partial reports whether some members are bound, and too few.
func (g *record) partial() bool { return g.Valid() && g.Bound > 0 && g.Bound < g.Group.Need() }

// held reports whether no member may take a node now.
func (g *record) held() bool { return g.incomplete() || g.backoff.isSet() && !g.Met() }

// since is the gang's time in the queue's order.
func (g *record) since() time.Time {
	if g.rejectedAt.IsZero() && g.Group != nil {
		return g.Group.CreationTimestamp.Time
	}
	return g.rejectedAt
}

// pending returns the members that are in the queue, or on their way back to it.
func (g *record) pending() []*member {
	var pending []*member
	for _, m := range g.members {
		if m.pending() {
			pending = append(pending, m)
		}
	}
	return pending
}

// edit changes a member and keeps the counts right.
func (g *record) edit(m *member, change func()) {
	g.Count = g.Count.Plus(-1, m.count())
	change()
	g.Count = g.Count.Plus(1, m.count())
}

// A member is a live pod of a gang.
type member struct {
	pod  *v1.Pod
	gang *record
	// seat is set from Reserve until the pod is bound or unreserved.
	seat *seat
	// evicted is true from when preemption picks the pod until it is seen to go, or is spared.
	evicted bool
	// since is the gang's time as of when the pod was queued. A key that changed in place would corrupt the queue's heap.
	since time.Time
	// queued is false until since is set, which it never is if the profile does not run the plugin at preEnqueue.
	queued bool
}

// A seat is a node that a member is assumed on.
type seat struct {
	node string
	// revoked is true once the member has been told to give it up.
	revoked bool
}

// node returns where the member is bound or assumed, or "".
func (m *member) node() string {
	if m.seat != nil && !m.seat.revoked {
		return m.seat.node
	}
	return m.pod.Spec.NodeName
}

func (m *member) pending() bool { return m.count() == gang.Count{Eligible: 1} }

func (m *member) count() gang.Count {
	var c gang.Count
	if m.evicted || len(m.pod.Spec.SchedulingGates) > 0 {
		return c
	}
	c.Eligible = 1
	if m.node() != "" {
		c.Placed = 1
	}
	if m.pod.Spec.NodeName != "" {
		c.Bound = 1
	}
	if m.pod.Status.Phase == v1.PodRunning {
		c.Running = 1
	}
	return c
}
