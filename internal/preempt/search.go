package preempt

import (
	"container/heap"
	"slices"
	"time"

	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/ebb-scheduler/ebb/internal/gang"
	"github.com/ebb-scheduler/ebb/internal/preempt/budget"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// World is what a search knows beyond the nodes' pods.
type World struct {
	Now     time.Time
	Budgets *budget.View
	Classes map[string]*schedulingv1.PriorityClass
	// DryRun returns a fresh scratch copy of a node.
	DryRun func(*Node) (DryRun, error)
	// Gang looks up a gang. It is nil if the profile does not know of gangs.
	Gang func(gang.Key) *Gang
}

// A Search looks for one preemptor's victims. It is not safe for concurrent use.
type Search struct {
	policy    *Policy
	world     World
	candidacy candidacy
	invalid   []victims.InvalidAnnotation
	gangs     map[gang.Key]*knownGang
}

// NewSearch starts a search under the policy.
func (p *Policy) NewSearch(preemptor *victims.Pod, world World) *Search {
	s := &Search{policy: p, world: world}
	s.candidacy, s.invalid = candidacyOf(preemptor)
	if world.Gang != nil {
		s.gangs = map[gang.Key]*knownGang{}
		s.candidacy.gang, _ = gang.KeyOf(preemptor.Pod)
	}
	return s
}

// InvalidAnnotations returns the malformed values read so far, repeats included.
func (s *Search) InvalidAnnotations() []victims.InvalidAnnotation { return s.invalid }

// Best returns the cheapest outcome that has victims, or nil.
func (s *Search) Best(outcomes []*Outcome) *Outcome {
	var best *Outcome
	var least cost
	for _, o := range outcomes {
		if len(o.Victims) == 0 {
			continue
		}
		if c := s.policy.costOf(o); best == nil || c.compare(least) < 0 {
			best, least = o, c
		}
	}
	return best
}

// Exhaustive returns the outcome of a dry run on every node that has candidates.
func (s *Search) Exhaustive(nodes []*Node) []*Outcome {
	outcomes := make([]*Outcome, len(nodes))
	for i, node := range nodes {
		l := lead{node: node}
		if s.judgeLead(&l); len(l.units) > 0 {
			l.outcome.Err = s.pickVictims(l.outcome, l.units)
		}
		outcomes[i] = l.outcome
	}
	return outcomes
}

// Shortlist returns outcomes that have the same Best as Exhaustive's, for far
// less work. If there is no best, it returns the outcome on every node.
//
// Nodes wait in the order of a lower bound on their cost. At first the bound
// counts on every pod of lower priority, and asks only the first sorter. At each
// of a node's turns it gets tighter: the other sorters are asked, then the pods
// are judged, and last comes a dry run. The search ends once no bound is below
// the best cost found.
func (s *Search) Shortlist(nodes []*Node) []*Outcome {
	leads := make([]lead, len(nodes))
	queue := make(leadQueue, 0, len(nodes))
	for i, node := range nodes {
		l := &leads[i]
		l.node = node
		if s.boundUnjudged(l, min(1, len(s.policy.sorters))) {
			queue = append(queue, l)
		}
	}
	heap.Init(&queue)

	var least *cost
	for len(queue) > 0 && (least == nil || queue[0].bound.compare(*least) < 0) {
		l := queue[0]
		if l.sorters < len(s.policy.sorters) {
			s.boundUnjudged(l, len(s.policy.sorters))
			heap.Fix(&queue, 0)
			continue
		}
		if l.outcome == nil {
			if s.judgeLead(l); s.tighten(l) {
				heap.Fix(&queue, 0)
			} else {
				heap.Pop(&queue)
			}
			continue
		}
		heap.Pop(&queue)
		if l.outcome.Err = s.pickVictims(l.outcome, l.units); len(l.outcome.Victims) > 0 {
			if c := s.policy.costOf(l.outcome); least == nil || c.compare(*least) < 0 {
				least = &c
			}
		}
	}

	var outcomes []*Outcome
	for i := range leads {
		l := &leads[i]
		if l.outcome == nil && least == nil {
			s.judgeLead(l)
			s.tighten(l)
		}
		if l.outcome != nil {
			outcomes = append(outcomes, l.outcome)
		}
	}
	return outcomes
}

// A lead is a node on its way through a search.
type lead struct {
	node  *Node
	bound cost
	// sorters is how many of the policy's have had a part in the bound.
	sorters int
	// outcome and units are set once the node's pods have been judged.
	outcome *Outcome
	units   []unit
}

// boundUnjudged bounds a node by all its pods of lower priority, and reports whether they suffice.
func (s *Search) boundUnjudged(l *lead, sorters int) (possible bool) {
	l.sorters = sorters
	l.bound, possible = leastCost(s.policy.sorters[:sorters], l.node, s.candidacy.outranked(l.node), func(*Resident) bool { return false })
	return possible
}

func (s *Search) judgeLead(l *lead) {
	outranked := s.candidacy.outranked(l.node)
	l.outcome = &Outcome{Node: l.node, Hopeless: !pool{pods: outranked, need: l.node.Shortfall}.suffices()}
	l.units, l.outcome.Refusals = s.judgeAlone(outranked)
}

// tighten bounds a judged node by its accepted pods, and reports whether they suffice.
func (s *Search) tighten(l *lead) (possible bool) {
	var accepted, lastResort []*Resident
	for _, u := range l.units {
		for _, v := range u {
			if v.Spec.NodeName != l.node.Name {
				continue
			}
			accepted = append(accepted, v.Resident)
			if u.lastResort() {
				lastResort = append(lastResort, v.Resident)
			}
		}
	}
	slices.SortFunc(accepted, CompareImportance)
	l.bound, possible = leastCost(s.policy.sorters, l.node, accepted, func(pod *Resident) bool { return slices.Contains(lastResort, pod) })
	if !possible && len(accepted) > 0 {
		for _, short := range unmet(l.node.Shortfall, accepted) {
			l.outcome.unfit = append(l.outcome.unfit, shortageReason(short.Resource))
		}
	}
	return possible && s.tightenByGangs(l, accepted)
}

// leadQueue is a heap with the lowest bound on top.
type leadQueue []*lead

func (q leadQueue) Len() int           { return len(q) }
func (q leadQueue) Less(i, j int) bool { return q[i].bound.compare(q[j].bound) < 0 }
func (q leadQueue) Swap(i, j int)      { q[i], q[j] = q[j], q[i] }
func (q *leadQueue) Push(l any)        { *q = append(*q, l.(*lead)) }

func (q *leadQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
