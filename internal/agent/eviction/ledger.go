package eviction

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

const (
	// refusalBackoff is how long pods are left alone after an eviction was refused.
	refusalBackoff = 30 * time.Second
	// stopMargin is how long a victim is waited for beyond its grace period.
	stopMargin = 30 * time.Second
)

// Ledger is what one round remembers of earlier ones. It is not safe for concurrent use.
type Ledger struct {
	safety Safety

	pending      []pendingEviction
	lastEviction map[string]time.Time
	refused      map[types.UID]Victim
	lastRefusal  time.Time
}

// pendingEviction is a victim whose effect is yet to be seen.
type pendingEviction struct {
	uid      types.UID
	waitKey  string
	deadline time.Time
	// gone is when the pod was first missed, or given up on.
	gone time.Time
}

// waitKey names who waits together.
func (s Source) waitKey() string { return cmp.Or(s.Shortage, "plugin "+s.Name) }

// NewLedger returns a ledger whose rounds obey safety.
func NewLedger(safety Safety) *Ledger {
	return &Ledger{safety: safety, lastEviction: map[string]time.Time{}, refused: map[types.UID]Victim{}}
}

// Begin starts a round over the active pods. latest is the newest sample, or nil.
func (l *Ledger) Begin(now time.Time, latest *sample.Sample, pods []*sample.Pod) *Round {
	if !latest.Fresh(now) {
		latest = nil
	}
	for _, pod := range pods {
		// A call can take effect after its caller has given up. Whoever ends the pod, room is coming.
		if victim, refused := l.refused[pod.UID]; refused && pod.Terminating() {
			l.Gone(victim, now)
		}
	}
	// Refused pods come back together, once none has been refused for a while.
	// Were each to come back alone, the first few would take every round and
	// the pods behind them would never be tried.
	if now.Sub(l.lastRefusal) >= refusalBackoff {
		clear(l.refused)
	}
	leaving := l.updatePending(now, latest, pods)

	round := &Round{
		shared:       Situation{Now: now, Sample: latest, Pods: pods},
		candidates:   map[types.UID]*sample.Pod{},
		waiting:      sets.New[string](),
		lastEviction: maps.Clone(l.lastEviction),
	}
	for _, d := range l.pending {
		round.waiting.Insert(d.waitKey)
	}
	for _, pod := range pods {
		if !l.safety.protects(pod) {
			round.shared.Unprotected = append(round.shared.Unprotected, pod)
		}
		if !l.safety.Allows(pod) {
			continue
		}
		round.shared.ReclaimedLeft = round.shared.ReclaimedLeft || pod.Reclaimed
		switch {
		case leaving.Has(pod.UID):
		case l.IsRefused(pod.UID):
			round.shared.Refused = append(round.shared.Refused, pod)
		default:
			round.shared.Candidates = append(round.shared.Candidates, pod)
			round.candidates[pod.UID] = pod
		}
	}
	return round
}

// updatePending forgets the victims whose going a sample has seen, and returns the others.
func (l *Ledger) updatePending(now time.Time, latest *sample.Sample, pods []*sample.Pod) sets.Set[types.UID] {
	leaving := sets.New[types.UID]()
	var open []pendingEviction
	for _, d := range l.pending {
		active := slices.ContainsFunc(pods, func(pod *sample.Pod) bool { return pod.UID == d.uid })
		if d.gone.IsZero() && (!active || !now.Before(d.deadline)) {
			d.gone = now
		}
		if d.gone.IsZero() || latest == nil || !latest.Taken.After(d.gone) {
			open = append(open, d)
			leaving.Insert(d.uid)
		}
	}
	l.pending = open
	return leaving
}

// Evicted records that the API server accepted the eviction.
func (l *Ledger) Evicted(victim Victim, now time.Time) {
	l.Gone(victim, now)
	for _, source := range victim.Sources {
		l.lastEviction[source.waitKey()] = now
	}
}

// Gone records that the victim is leaving, has left or may have. Its plugins wait to see what that does.
func (l *Ledger) Gone(victim Victim, now time.Time) {
	const longestGraceSeconds = 1 << 32 // More would overflow a Duration.
	l.forgetPending(victim)
	delete(l.refused, victim.Pod.UID)
	deadline := now.Add(time.Duration(min(victim.GraceSeconds, longestGraceSeconds))*time.Second + stopMargin)
	for _, source := range victim.Sources {
		l.pending = append(l.pending, pendingEviction{uid: victim.Pod.UID, waitKey: source.waitKey(), deadline: deadline})
	}
}

// Refused records that the victim stays, so that the next rounds try others.
func (l *Ledger) Refused(victim Victim, now time.Time) {
	l.forgetPending(victim)
	l.refused[victim.Pod.UID] = victim
	l.lastRefusal = now
}

// RefusedPods returns those of which IsRefused holds.
func (l *Ledger) RefusedPods() sets.Set[types.UID] { return sets.KeySet(l.refused) }

// IsRefused reports whether the pod stayed at the last attempt, which was a short while ago.
func (l *Ledger) IsRefused(pod types.UID) bool {
	_, refused := l.refused[pod]
	return refused
}

func (l *Ledger) forgetPending(victim Victim) {
	l.pending = slices.DeleteFunc(l.pending, func(d pendingEviction) bool { return d.uid == victim.Pod.UID })
}
