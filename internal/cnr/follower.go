package cnr

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxFollowed bounds a follower that nobody asks, as on a standby scheduler.
const maxFollowed = 1 << 15

// A Follower tells one reader which nodes' reports read differently than when it
// last asked: those that changed, and those whose heartbeat ran out or fell due.
type Follower struct {
	source *Source

	// The source's lock guards these, so a change is here as soon as it is in the View.
	changed sets.Set[string]
	all     bool

	asked time.Time
	// nextTurn is the earliest that any report turns stale or fresh, or zero.
	nextTurn time.Time
}

// Follow returns a follower to which every report is new.
func (s *Source) Follow() *Follower {
	f := &Follower{source: s, changed: sets.New[string](), all: true}
	s.subscribe(f.note)
	return f
}

func (f *Follower) note(change Change) {
	report := cmp.Or(change.New, change.Old)
	f.all = f.all || report == nil || len(f.changed) == maxFollowed
	if !f.all {
		f.changed.Insert(report.Name)
	}
}

// Behind reports whether a report has changed since the last Take.
func (f *Follower) Behind() bool {
	f.source.mu.Lock()
	defer f.source.mu.Unlock()
	return f.all || len(f.changed) > 0
}

// Take returns the nodes, or all if it may be any of them.
func (f *Follower) Take() (nodes []string, all bool) {
	f.source.mu.Lock()
	view, nodes, all := f.source.View(), f.changed.UnsortedList(), f.all
	clear(f.changed)
	f.all = false
	f.source.mu.Unlock()

	// Heartbeats are judged by the wall clock, which can be set back.
	before, now := f.asked, f.source.Now().Round(0)
	f.asked = now
	all = all || now.Before(before)

	if !all && !reached(f.nextTurn, now) {
		for _, node := range nodes {
			f.expect(view.Get(node), now)
		}
		return nodes, false
	}
	f.nextTurn = time.Time{}
	for _, shard := range view.shards {
		for node, report := range shard {
			if reached(report.nextTurn(before), now) {
				nodes = append(nodes, node)
			}
			f.expect(report, now)
		}
	}
	return nodes, all
}

func (f *Follower) expect(report *Report, now time.Time) {
	if turn := report.nextTurn(now); !turn.IsZero() && !reached(f.nextTurn, turn) {
		f.nextTurn = turn
	}
}

func reached(turn, now time.Time) bool { return !turn.IsZero() && !now.Before(turn) }

// nextTurn returns when Stale next changes its answer, or zero if it never does.
func (r *Report) nextTurn(now time.Time) time.Time {
	switch {
	case r == nil || r.heartbeat == nil:
		return time.Time{}
	case !r.Stale(now):
		return r.heartbeat.Add(MaxHeartbeatAge + time.Nanosecond)
	case now.Before(*r.heartbeat):
		return r.heartbeat.Add(-MaxHeartbeatAge)
	default:
		return time.Time{}
	}
}
