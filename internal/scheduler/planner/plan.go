package planner

import (
	"fmt"
	"iter"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/kube"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/pdb"
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// A Plan is the answer for one preemptor.
type Plan struct {
	// Ineligible says why the pod may not preempt now. If set, nothing was searched.
	Ineligible string
	// Best is the node and victims, or nil if there are none.
	Best *preempt.Outcome
	// Gang is set if the pod's gang has yet to start. There is then a Best only
	// if enough of its siblings have a place too.
	Gang *GangPlan
	// Outcomes are for the nodes that were looked at closely. Without a Best,
	// those are all that failed as Unschedulable.
	Outcomes []*preempt.Outcome
	// Awaited are terminating pods that the preemptor counts on going.
	Awaited []*preempt.PodInfo
	Invalid []victims.InvalidAnnotation
	// Budgets and Classes are as the search saw them.
	Budgets *pdb.View
	Classes map[string]*schedulingv1.PriorityClass
	// Surpluses are those of the gangs that the search met, without members that its snapshot has yet to show.
	Surpluses map[gang.Key]int

	clusterSize int
}

// Placements returns the preemptor's place and its siblings', if there is a Best.
func (p *Plan) Placements(preemptor *v1.Pod) []Placement {
	if p.Best == nil {
		return nil
	}
	placements := []Placement{{preemptor, p.Best.Node.Name, p.Best.Victims}}
	if p.Gang != nil {
		placements = append(placements, p.Gang.Siblings...)
	}
	return placements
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

// Message words the plan as upstream's preemption does.
func (p *Plan) Message() string {
	if p.Ineligible != "" {
		return p.Ineligible
	}
	if p.Best != nil {
		return fmt.Sprintf("found a potential placement for pod on node %v, preempting %d victims", p.Best.Node.Name, len(p.Best.Victims))
	}
	if p.Gang == nil {
		return p.failure()
	}
	message := fmt.Sprintf("PodGroup %s would not reach minMember", kube.Excerpt(p.Gang.Key.Name, 253))
	if p.Gang.Blocked != nil {
		return fmt.Sprintf("%s: for %s, %s", message, p.Gang.Blocked.Name, p.failure())
	}
	return message + "."
}

func (p *Plan) failure() string {
	statuses := make(map[string]*fwk.Status, len(p.Outcomes))
	for _, o := range p.Outcomes {
		statuses[o.Node.Name] = fwk.NewStatus(fwk.Unschedulable, o.Reasons()...)
	}
	others := fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "Preemption is not helpful for scheduling")
	return (&framework.FitError{
		NumAllNodes: p.clusterSize,
		Diagnosis:   framework.Diagnosis{NodeToStatus: framework.NewNodeToStatus(statuses, others)},
	}).Error()
}
