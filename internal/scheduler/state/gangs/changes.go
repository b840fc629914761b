package gangs

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

// Members of an incomplete gang stay out of the queue until none has arrived
// for a while. So a gang that is being created costs no failed attempts, and
// one that stays short has its count written to each pod once, not per arrival.
const (
	quietTime          = 300 * time.Millisecond
	quietTimePerMember = 10 * time.Millisecond
	longestQuietPeriod = 30 * time.Second
)

func (m *Manager) record(key gang.Key) *gangState {
	g := m.records[key]
	if g == nil {
		g = &gangState{key: key, members: map[types.UID]*member{}, waiting: sets.New[*member](), failed: sets.New[*member]()}
		m.records[key] = g
	}
	return g
}

// setGroup takes in a PodGroup, or with nil its deletion.
func (m *Manager) setGroup(key gang.Key, group *gang.Group) {
	g := m.record(key)
	old := g.Group
	g.Group = group
	if old == nil || group == nil || old.UID != group.UID {
		g.backoff.stop()
		g.rejections, g.rejectedAt = 0, time.Time{}
	}
	// reconcile sees to what status changes.
	if (old == nil || group == nil || old.UID != group.UID || old.Generation != group.Generation) && !g.quietPeriod.isSet() {
		m.activate(g.pending()...)
	}
	m.reconcile(g)
}

// refresh brings a pod's entry up to date with the informer's store, and
// returns it if the pod is a member. Events lag behind the store, so reading
// it lets a scheduling cycle catch up and never be undone by an older event.
func (m *Manager) refresh(seen *v1.Pod) *member {
	pod, err := m.pods.Pods(seen.Namespace).Get(seen.Name)
	var key gang.Key
	if err == nil && pod.UID == seen.UID && gang.Live(pod) {
		key, _ = gang.KeyOf(pod)
	}
	mem := m.members[seen.UID]
	if mem != nil && mem.gang.key != key {
		m.remove(mem)
		mem = nil
	}
	switch {
	case key == gang.Key{}:
		return nil
	case mem == nil:
		mem = &member{pod: pod, gang: m.record(key)}
		m.members[pod.UID], mem.gang.members[pod.UID] = mem, mem
		mem.gang.Count = mem.gang.Count.Plus(1, mem.count())
		m.arrived(mem)
	case mem.pod != pod:
		m.change(mem, pod)
	}
	return mem
}

func (m *Manager) change(mem *member, pod *v1.Pod) {
	g, old := mem.gang, mem.pod
	g.edit(mem, func() {
		if mem.pod = pod; pod.Spec.NodeName != "" {
			mem.reservation = nil
			g.waiting.Delete(mem)
			g.failed.Delete(mem)
		}
	})
	if len(old.Spec.SchedulingGates) > 0 && len(pod.Spec.SchedulingGates) == 0 {
		m.arrived(mem)
		return
	}
	// The scheduler nominates a waiting pod to its node. If the pod is rejected
	// before that write is seen, the nomination is left behind and keeps others
	// off the node. A failed attempt clears it.
	if mem.pending() && pod.Status.NominatedNodeName != old.Status.NominatedNodeName && pod.Status.NominatedNodeName != "" && g.blocked() {
		m.activate(mem)
	}
	m.reconcile(g)
}

func (m *Manager) arrived(mem *member) {
	g := mem.gang
	if g.incomplete() {
		m.extendQuietPeriod(g)
	} else if mem.pending() {
		m.activate(mem) // The queue may have heard of it first, and been told to hold it.
	}
	m.reconcile(g)
}

func (m *Manager) extendQuietPeriod(g *gangState) {
	if !g.quietPeriod.isSet() {
		g.quietPeriodStart = m.clock.Now()
	}
	quiet := quietTime + time.Duration(len(g.members))*quietTimePerMember
	m.set(&g.quietPeriod, min(quiet, longestQuietPeriod-m.clock.Since(g.quietPeriodStart)), func() { m.activate(g.pending()...) })
}

func (m *Manager) remove(mem *member) {
	g := mem.gang
	if g.waiting.Has(mem) {
		m.reject(g, causeMemberLost, fmt.Sprintf("waiting member %s was deleted or left", mem.pod.Name))
	}
	g.Count = g.Count.Plus(-1, mem.count())
	g.failed.Delete(mem)
	if g.reserving == mem {
		g.reserving = nil
	}
	delete(g.members, mem.pod.UID)
	delete(m.members, mem.pod.UID)
	if g.incomplete() {
		m.extendQuietPeriod(g) // The count in the others' messages is out of date.
	}
	m.reconcile(g)
}

// reconcile acts on what has just changed in a gang.
func (m *Manager) reconcile(g *gangState) {
	switch {
	case g.Valid() && g.Met():
		if g.reserving == nil || g.reserving.reservation == nil {
			m.release(g)
		}
	case g.incomplete() && (g.timeout.isSet() || g.plan != nil):
		m.reject(g, causeMemberLost, "it lost its PodGroup or a member that it needs")
	}

	if !g.partial() {
		g.partialTimeout.stop()
	}

	before, now := g.reconciled, g.summary()
	g.reconciled = now
	complete := g.quietPeriod.isSet() && !g.incomplete()
	if complete {
		g.quietPeriod.stop()
	}
	if complete || now.open && (!before.open || now.met && !before.met || now.need < before.need) {
		m.activate(g.pending()...)
	}
	if now.surplus > before.surplus || now.need < before.need || before.valid && !now.valid {
		for _, listener := range m.listeners {
			m.effects = append(m.effects, func() { listener(g.key) })
		}
	}

	if g.Group == nil && len(g.members) == 0 {
		g.quietPeriod.stop()
		g.backoff.stop()
		delete(m.records, g.key)
	}
}
