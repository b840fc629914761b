package preempt

import (
	"slices"

	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/internal/preempt/budget"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// A Victim is a pod to evict, or one that is terminating and in the way.
type Victim struct {
	*Resident
	// Overridden is the objection to a victim of last resort, else nil.
	Overridden *Objection
	// Draws are the budgets to charge.
	Draws []budget.Key
	// Budgeted is false if the chain accepted the pod without asking its budgets.
	Budgeted bool
}

// ViaEviction reports whether the API server should hold the victim's budget.
// The Eviction API fails for a pod that matches several, exempt from them or not.
// A pod that is exempt while it is unready may be ready by the time of the call.
func (v Victim) ViaEviction() bool {
	return v.Budgeted && v.Overridden == nil && len(v.Budgets) == 1 && (len(v.Draws) == 1 || !podutil.IsPodReady(v.Pod.Pod))
}

// A tab is what has been drawn on a copy of the budgets.
type tab struct {
	budgets *budget.View
	drawn   []budget.Key // once per unit
}

// full returns those of the budgets that have no room left.
func (t *tab) full(budgets []budget.Key) []budget.Key {
	var full []budget.Key
	for _, key := range budgets {
		room := t.budgets.Room(key)
		for _, drawn := range t.drawn {
			if drawn == key {
				room--
			}
		}
		if room <= 0 {
			full = append(full, key)
		}
	}
	return full
}

// draw takes a unit of each budget for a victim that the budgets bind.
func (t *tab) draw(v Victim) {
	if v.Budgeted {
		t.drawn = append(t.drawn, v.Draws...)
	}
}

// drawIfRoom draws for all the victims or, if one finds no room, for none.
func (t *tab) drawIfRoom(all []Victim) bool {
	before := len(t.drawn)
	for _, v := range all {
		if v.Budgeted && len(t.full(v.Draws)) > 0 {
			t.drawn = t.drawn[:before]
			return false
		}
		t.draw(v)
	}
	return true
}

// judge rules on the eviction of all the pods together. They come least
// important first, which is the order in which they draw on the budgets.
func (s *Search) judge(pods []*Resident) (accepted []Victim, refusals []*Objection) {
	drawn := tab{budgets: s.world.Budgets}
	for _, pod := range pods {
		if objection := s.candidacy.objection(pod); objection != nil {
			refusals = append(refusals, objection)
			continue
		}
		if pod.Terminating {
			accepted = append(accepted, Victim{Resident: pod})
			continue
		}
		draws := s.world.Budgets.Drawn(pod.Pod.Pod, pod.Budgets)
		r := s.policy.chain.rule(victims.Case{
			Preemptor: s.candidacy.preemptor, Candidate: &pod.Pod,
			Class: s.world.Classes[pod.Spec.PriorityClassName], FullBudgets: drawn.full(draws), Now: s.world.Now,
		}, pod)
		s.invalid = append(s.invalid, r.invalid...)
		if r.refused {
			refusals = append(refusals, r.objection)
			continue
		}
		victim := Victim{Resident: pod, Overridden: r.objection, Draws: draws, Budgeted: r.budgeted}
		drawn.draw(victim)
		accepted = append(accepted, victim)
	}
	return accepted, refusals
}

// A unit is accepted candidates that go or stay together: one pod, or a group.
// They are least important first.
type unit []Victim

func (u unit) terminating() bool { return u[0].Terminating }

func (u unit) lastResort() bool {
	return slices.ContainsFunc(u, func(v Victim) bool { return v.Overridden != nil })
}

func (u unit) underBudget() bool {
	return slices.ContainsFunc(u, func(v Victim) bool { return v.Budgeted && len(v.Draws) > 0 })
}

// judgeAlone rules on each pod by itself, or with its group. Pods and units are
// least important first; a group stands where its most important local pod does.
func (s *Search) judgeAlone(pods []*Resident) (units []unit, refusals []*Objection) {
	for i, pod := range pods {
		members := pods[i : i+1]
		if pod.Group != nil {
			if slices.ContainsFunc(pods[i+1:], func(later *Resident) bool { return later.Group == pod.Group }) {
				continue
			}
			members = pod.Group.Members
		}
		if accepted, refused := s.judge(members); len(refused) > 0 {
			refusals = append(refusals, refused...)
		} else {
			units = append(units, accepted)
		}
	}
	return units, refusals
}

// judgeTogether is judge for the pods of several units.
func (s *Search) judgeTogether(units []unit) ([]Victim, []*Objection) {
	var pods []*Resident
	for _, v := range slices.Concat(units...) {
		pods = append(pods, v.Resident)
	}
	slices.SortFunc(pods, CompareImportance)
	return s.judge(pods)
}
