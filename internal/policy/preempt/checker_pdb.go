package preempt

import "github.com/ebb-scheduler/ebb/pkg/victims"

// pdbChecker spares pods whose PodDisruptionBudget has no room. A critical
// preemptor may take them when nothing else will do.
type pdbChecker struct{}

func (pdbChecker) Name() string { return "PDBChecker" }

func (pdbChecker) Check(c victims.Case) victims.Answer {
	const reason = "victims are protected by a PodDisruptionBudget"
	switch {
	case len(c.FullBudgets) == 0:
		return victims.Answer{}
	case isCritical(c.Preemptor):
		return victims.Answer{LastResort: true, Reason: reason}
	default:
		return victims.Answer{Verdict: victims.Deny, Reason: reason}
	}
}
