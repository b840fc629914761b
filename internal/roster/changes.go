package roster

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/gang"
)

// Members of an incomplete gang stay out of the queue until none has arrived
// for a while. So a gang that is being created costs no failed attempts, and
// one that stays short has its count written to each pod once, not per arrival.
const (
	quietTime          = 300 * time.Millisecond
	quietTimePerMember = 10 * time.Millisecond
	longestGathering   = 30 * time.Second
)

func (r *Roster) record(key gang.Key) *record {
	g := r.records[key]
	if g == nil {
		g = &record{key: key, members: map[types.UID]*member{}, waiting: sets.New[*member](), failed: sets.New[*member]()}
		r.records[key] = g
	}
	return g
}

// setGroup takes in a PodGroup, or with nil its deletion.
func (r *Roster) setGroup(key gang.Key, group *gang.Group) {
	g := r.record(key)
	old := g.Group
	g.Group = group
	if old == nil || group == nil || old.UID != group.UID {
		g.backoff.stop()
		g.rejections, g.rejectedAt = 0, time.Time{}
	}
	// settle sees to what status changes.
	if (old == nil || group == nil || old.UID != group.UID || old.Generation != group.Generation) && !g.gathering.isSet() {
		r.activate(g.pending()...)
	}
	r.settle(g)
}

// refresh brings a pod's entry up to date with the informer's store, and
// returns it if the pod is a member. Events lag behind the store, so reading
// it lets a scheduling cycle catch up and never be undone by an older event.
func (r *Roster) refresh(seen *v1.Pod) *member {
	pod, err := r.pods.Pods(seen.Namespace).Get(seen.Name)
	var key gang.Key
	if err == nil && pod.UID == seen.UID && gang.Live(pod) {
		key, _ = gang.KeyOf(pod)
	}
	m := r.members[seen.UID]
	if m != nil && m.gang.key != key {
		r.remove(m)
		m = nil
	}
	switch {
	case key == gang.Key{}:
		return nil
	case m == nil:
		m = &member{pod: pod, gang: r.record(key)}
		r.members[pod.UID], m.gang.members[pod.UID] = m, m
		m.gang.Count = m.gang.Count.Plus(1, m.count())
		r.arrived(m)
	case m.pod != pod:
		r.change(m, pod)
	}
	return m
}

func (r *Roster) change(m *member, pod *v1.Pod) {
	g, old := m.gang, m.pod
	g.edit(m, func() {
		if m.pod = pod; pod.Spec.NodeName != "" {
			m.seat = nil
			g.waiting.Delete(m)
			g.failed.Delete(m)
		}
	})
	if len(old.Spec.SchedulingGates) > 0 && len(pod.Spec.SchedulingGates) == 0 {
		r.arrived(m)
		return
	}
	// The scheduler nominates a waiting pod to its node. If the pod is rejected
	// before that write is seen, the nomination is left behind and keeps others
	// off the node. A failed attempt clears it.
	if m.pending() && pod.Status.NominatedNodeName != old.Status.NominatedNodeName && pod.Status.NominatedNodeName != "" && g.held() {
		r.activate(m)
	}
	r.settle(g)
}

func (r *Roster) arrived(m *member) {
	g := m.gang
	if g.incomplete() {
		r.gather(g)
	} else if m.pending() {
		r.activate(m) // The queue may have heard of it first, and been told to hold it.
	}
	r.settle(g)
}

func (r *Roster) gather(g *record) {
	if !g.gathering.isSet() {
		g.gatheringFrom = r.clock.Now()
	}
	quiet := quietTime + time.Duration(len(g.members))*quietTimePerMember
	r.set(&g.gathering, min(quiet, longestGathering-r.clock.Since(g.gatheringFrom)), func() { r.activate(g.pending()...) })
}

func (r *Roster) remove(m *member) {
	g := m.gang
	if g.waiting.Has(m) {
		r.reject(g, causeMemberLost, fmt.Sprintf("waiting member %s was deleted or left", m.pod.Name))
	}
	g.Count = g.Count.Plus(-1, m.count())
	g.failed.Delete(m)
	if g.reserving == m {
		g.reserving = nil
	}
	delete(g.members, m.pod.UID)
	delete(r.members, m.pod.UID)
	if g.incomplete() {
		r.gather(g) // The count in the others' messages is out of date.
	}
	r.settle(g)
}

// settle acts on what has just changed in a gang.
func (r *Roster) settle(g *record) {
	switch {
	case g.Valid() && g.Met():
		if g.reserving == nil || g.reserving.seat == nil {
			r.release(g)
		}
	case g.incomplete() && (g.timeout.isSet() || g.plan != nil):
		r.reject(g, causeMemberLost, "it lost its PodGroup or a member that it needs")
	}

	if !g.partial() {
		g.stranded.stop()
	}

	before, now := g.settled, g.outlook()
	g.settled = now
	gathered := g.gathering.isSet() && !g.incomplete()
	if gathered {
		g.gathering.stop()
	}
	if gathered || now.open && (!before.open || now.met && !before.met || now.need < before.need) {
		r.activate(g.pending()...)
	}
	if now.surplus > before.surplus || now.need < before.need || before.valid && !now.valid {
		for _, listener := range r.listeners {
			r.effects = append(r.effects, func() { listener(g.key) })
		}
	}

	if g.Group == nil && len(g.members) == 0 {
		g.gathering.stop()
		g.backoff.stop()
		delete(r.records, g.key)
	}
}
