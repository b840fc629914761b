package planner

import (
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/quotas"
)

// candidates returns nil where priority alone decides.
func (a *attempt) candidates() *quotas.Candidates {
	if draft := quotas.DraftIn(a.state); draft != nil {
		return draft.Candidates(a.preemptor.Pod)
	}
	return a.quotas().Candidates(a.preemptor.Pod)
}

// sharesOf returns the candidates of each search that is worth making, in order. Capacity is taken back from the
// namespace of highest standing if that will do. The one element is nil where priority alone decides.
func sharesOf(candidates *quotas.Candidates) []*preempt.Shares {
	if candidates == nil {
		return []*preempt.Shares{nil}
	}
	basis := func(pod *preempt.PodInfo) sharing.Basis {
		return candidates.BasisFor(sharing.Party{Namespace: pod.Namespace, Reclaimed: pod.Reclaimed})
	}
	fromAll := &preempt.Shares{Basis: basis, Reclaims: func(pod *preempt.PodInfo) bool { return candidates.Has(pod.UID) }}
	switch namespaces := candidates.Namespaces(); len(namespaces) {
	case 0:
		return []*preempt.Shares{{Basis: basis}}
	case 1:
		return []*preempt.Shares{fromAll}
	default:
		return []*preempt.Shares{
			{Basis: basis, Reclaims: func(pod *preempt.PodInfo) bool { return pod.Namespace == namespaces[0] && candidates.Has(pod.UID) }},
			fromAll,
		}
	}
}

// reclaims is false if all candidates have a lower priority.
func reclaims(shares []*preempt.Shares) bool { return shares[0] != nil && shares[0].Reclaims != nil }
