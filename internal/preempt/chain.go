package preempt

import (
	"github.com/ebb-scheduler/ebb/internal/gang"
	"github.com/ebb-scheduler/ebb/internal/preempt/budget"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// An Objection is a rule's reason for sparing a pod.
type Objection struct {
	Pod *Resident
	// Rule is a checker's name, or one of the Rule constants.
	Rule string
	victims.Answer
	// Budgets are the budgets without room, if they are the cause.
	Budgets []budget.Key
	// Gang is set if the pod would have to go only because its whole gang would.
	Gang gang.Key
}

// The rules that object without being checkers.
const (
	RuleGang             = "Gang"
	RuleNotSure          = "RejectNotSure"
	RuleQoSLevel         = "QoSLevel"
	RulePotentialVictims = "PotentialVictims"
)

// A chain is collections of checkers, asked in order.
type chain []collection

type collection struct {
	checkers                                       []victims.Checker
	enableQuickPass, forceQuickPass, rejectNotSure bool
}

// A ruling is the chain's result for one pod.
type ruling struct {
	// objection refuses the pod or, if not refused, makes it a last resort.
	objection *Objection
	refused   bool
	// budgeted is true if the chain got as far as the pod's budgets.
	budgeted bool
	invalid  []victims.InvalidAnnotation
}

func (ch chain) rule(c victims.Case, pod *Resident) ruling {
	var r ruling
	var allowed, quickPassed bool
	for _, col := range ch {
		verdict := col.ask(c, pod, &r)
		switch {
		case verdict == victims.Unsure && col.rejectNotSure:
			r.objection = notSure(pod)
			fallthrough
		case verdict == victims.Deny:
			r.refused = !quickPassed
			return r
		case verdict != victims.Allow || quickPassed:
		case col.forceQuickPass:
			return r
		default:
			allowed, quickPassed = true, col.enableQuickPass
		}
	}
	if !allowed {
		r.objection, r.refused = notSure(pod), true
	}
	return r
}

// ask returns the first verdict other than Unsure, and notes the grounds in r.
func (col collection) ask(c victims.Case, pod *Resident, r *ruling) victims.Verdict {
	for _, checker := range col.checkers {
		answer := checker.Check(c)
		_, aboutBudgets := checker.(pdbChecker)
		r.budgeted = r.budgeted || aboutBudgets
		r.invalid = append(r.invalid, answer.Invalid...)
		if answer.Verdict == victims.Deny || answer.LastResort {
			r.objection = &Objection{Pod: pod, Rule: checker.Name(), Answer: answer}
			if aboutBudgets {
				r.objection.Budgets = c.FullBudgets
			}
			if answer.Reason == "" {
				r.objection.Reason = "victims are refused by " + checker.Name()
			}
		}
		if answer.Verdict != victims.Unsure {
			return answer.Verdict
		}
	}
	return victims.Unsure
}

func notSure(pod *Resident) *Objection {
	return &Objection{Pod: pod, Rule: RuleNotSure, Answer: victims.Answer{Verdict: victims.Deny, Reason: "no checker allowed the victims"}}
}
