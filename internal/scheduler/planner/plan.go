package planner

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/pdb"
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// A Plan is the answer for one preemptor.
type Plan struct {
	// Ineligible says why the pod may not preempt now. If set, there are no victims.
	Ineligible string
	// Best is the node and victims, or nil if there are none.
	Best *preempt.Outcome
	// Gang is set, and Best is not, if the plan is for a whole gang.
	Gang *GangPlan
	// Outcomes are for the nodes that were looked at closely. Without a Best,
	// those are all that failed as Unschedulable and may have candidates.
	Outcomes []*preempt.Outcome
	// Awaited are terminating pods that the preemptor counts on going.
	Awaited []*preempt.PodInfo
	// Reclaims is true if pods of other namespaces were candidates, whatever their priority.
	Reclaims bool
	// RetryAt is when another plan may differ although nothing has happened. It may be zero.
	RetryAt time.Time
	Invalid []victims.InvalidAnnotation
	// Budgets and Classes are as the search saw them.
	Budgets *pdb.View
	Classes map[string]*schedulingv1.PriorityClass
	// Surpluses are those of the gangs that the search met, without members that its snapshot has yet to show.
	Surpluses map[gang.Key]int

	clusterSize int
	// These count the nodes that failed as Unschedulable and were not searched, as they have no candidate.
	noVictims, withinShare int
	// restrained is true if an invalid ElasticQuota may have spared some pods.
	restrained bool
}

// Placements returns the preemptor's place, or those of its gang. It is nil if there are none.
func (p *Plan) Placements(preemptor *v1.Pod) []Placement {
	switch {
	case p.Gang != nil:
		return p.Gang.Placements
	case p.Best != nil:
		return []Placement{{preemptor, p.Best.Node.Name, p.Best.Victims}}
	default:
		return nil
	}
}

// Obstacles yields the rejections whose lifting may let the pod in: none if there is a Best.
func (p *Plan) Obstacles() iter.Seq[*preempt.Rejection] {
	return func(yield func(*preempt.Rejection) bool) {
		if p.Best != nil {
			return
		}
		for _, o := range p.Outcomes {
			if o.Unresolvable {
				continue
			}
			for _, rejection := range o.Rejections {
				if !yield(rejection) {
					return
				}
			}
		}
	}
}

// Message words the plan, for a lone pod as upstream's preemption does.
func (p *Plan) Message() string {
	switch {
	case p.Gang != nil:
		return p.gangMessage()
	case p.Ineligible != "":
		return p.Ineligible
	case p.Best != nil:
		return fmt.Sprintf("found a potential placement for pod on node %v, preempting %d victims", p.Best.Node.Name, len(p.Best.Victims))
	default:
		return p.failure()
	}
}

// failure counts nodes by reason, as upstream's FitError does.
func (p *Plan) failure() string {
	counts := map[string]int{
		preempt.ReasonNoVictims: p.noVictims, preempt.ReasonWithinShare: p.withinShare,
		"Preemption is not helpful for scheduling": p.clusterSize - p.noVictims - p.withinShare - len(p.Outcomes),
	}
	for _, o := range p.Outcomes {
		for _, reason := range o.Reasons() {
			counts[reason]++
		}
	}
	var lines []string
	for reason, count := range counts {
		if count > 0 {
			lines = append(lines, fmt.Sprint(count, " ", reason))
		}
	}
	slices.Sort(lines)
	message := fmt.Sprintf(framework.NoNodeAvailableMsg+": %s.", p.clusterSize, strings.Join(lines, ", "))
	if p.restrained {
		message += " An invalid ElasticQuota limits preemption; kubectl ebb check names it."
	}
	return message
}
