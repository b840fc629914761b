// Package planner runs the victim search on a scheduler's snapshot. It only
// reads: acting on a Plan, or explaining it, is the caller's part.
package planner

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	schedulinglisters "k8s.io/client-go/listers/scheduling/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/gang"
	"github.com/ebb-scheduler/ebb/internal/preempt"
	"github.com/ebb-scheduler/ebb/internal/preempt/budget"
	"github.com/ebb-scheduler/ebb/internal/preempt/tracker"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/roster"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// A Planner plans preemptions for one profile, one at a time.
type Planner struct {
	handle     fwk.Handle
	policy     *preempt.Policy
	classifier qos.Classifier
	clock      clock.WithDelayedExecution
	tracker    *tracker.Tracker
	classes    schedulinglisters.PriorityClassLister
	// reports is first called once a filter has read them, so that preemption
	// alone needs no access to CustomNodeResources.
	reports func() (*cnr.Source, error)
	// groups finds the members of native pod groups. It is nil without their feature gate.
	groups *preemption.Evaluator
	gangs  func() *roster.Roster

	memo atomic.Pointer[censusMemo] // nil while empty
}

// New returns a planner. Call it before the handle's informers start.
func New(ctx context.Context, handle fwk.Handle, policy *preempt.Policy, classifier qos.Classifier, clk clock.WithDelayedExecution) *Planner {
	informers := handle.SharedInformerFactory()
	p := &Planner{
		handle: handle, policy: policy, classifier: classifier, clock: clk,
		tracker: tracker.For(informers, clk),
		classes: informers.Scheduling().V1().PriorityClasses().Lister(),
		reports: sync.OnceValues(func() (*cnr.Source, error) { return cnr.For(ctx, handle) }),
		gangs:   sync.OnceValue(func() *roster.Roster { return findRoster(ctx, handle) }),
	}
	if features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate); features.EnableGenericWorkload {
		p.groups = preemption.NewEvaluator("", handle, nil, preemption.NewExecutor(handle, features))
	}
	return p
}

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
	Awaited []*preempt.Resident
	Invalid []victims.InvalidAnnotation
	// Budgets and Classes are as the search saw them.
	Budgets *budget.View
	Classes map[string]*schedulingv1.PriorityClass
	// Surpluses are those of the gangs that the search met.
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

// Obstacles yields the refusals whose lifting may let the pod in: none if there is a Best.
func (p *Plan) Obstacles() iter.Seq[*preempt.Objection] {
	return func(yield func(*preempt.Objection) bool) {
		if p.Best != nil {
			return
		}
		for _, o := range p.Outcomes {
			if o.Hopeless {
				continue
			}
			for _, refusal := range o.Refusals {
				if !yield(refusal) {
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
	message := fmt.Sprintf("PodGroup %.253s would not reach minMember", p.Gang.Key.Name)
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

// An attempt is the search for one pod: the preemptor, or one of its siblings.
type attempt struct {
	*Planner
	state     fwk.CycleState
	preemptor victims.Pod
	requests  preempt.Amounts
	budgets   *budget.View
	nodes     fwk.NodeInfoLister
	censuses  *censusMemo
	grouped   groupedPods
	surpluses map[gang.Key]int
	// forGang is set if the pod is planned along with its siblings.
	forGang gang.Key
}

// on returns an attempt for another pod that shares this one's findings.
func (a attempt) on(state fwk.CycleState, pod *v1.Pod, budgets *budget.View) *attempt {
	a.state, a.preemptor, a.requests = state, a.describe(pod), requestsOf(&framework.PodInfo{Pod: pod})
	a.budgets, a.grouped = budgets, groupedPods{}
	return &a
}

// Plan finds the best victims for a pod that the filters, run with this state,
// have rejected on every node.
func (p *Planner) Plan(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*Plan, error) {
	if !p.tracker.HasSynced() {
		return nil, errors.New("the PodDisruptionBudgets are still loading")
	}
	a := attempt{
		Planner: p, nodes: p.handle.SnapshotSharedLister().NodeInfos(), censuses: p.currentMemo(), surpluses: map[gang.Key]int{},
	}.on(state, pod, p.tracker.Budgets())
	all, err := a.nodes.List()
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	plan := &Plan{Budgets: a.budgets, Surpluses: a.surpluses, clusterSize: len(all)}
	var mayPlan bool
	if plan.Gang, mayPlan = a.gangOf(pod); plan.Gang != nil {
		a.forGang = plan.Gang.Key
		if plan.Gang.Awaiting {
			plan.Ineligible = fmt.Sprintf("not eligible while PodGroup %s awaits its victims.", plan.Gang.Key.Name)
		}
	}
	if !mayPlan {
		return plan, nil
	}
	if plan.Ineligible, plan.Awaited = a.ineligible(ctx, statuses); plan.Ineligible != "" {
		return plan, nil
	}
	if plan.Classes, err = p.listClasses(); err != nil {
		return nil, err
	}
	if err := a.search(ctx, all, statuses, plan); err != nil {
		return nil, err
	}
	if plan.Gang != nil {
		if err := a.completeGang(ctx, plan); err != nil {
			return nil, err
		}
	}
	for _, placement := range plan.Placements(pod) {
		for _, v := range placement.Victims {
			if v.Terminating {
				plan.Awaited = append(plan.Awaited, v.Resident)
			}
		}
	}
	return plan, nil
}

func (a *attempt) search(ctx context.Context, all []fwk.NodeInfo, statuses fwk.NodeToStatusReader, plan *Plan) error {
	var nodes []*preempt.Node
	var unreadable []*preempt.Outcome
	for _, info := range all {
		status := statuses.Get(info.Node().Name)
		if status.Code() != fwk.Unschedulable {
			continue
		}
		if node, err := a.node(ctx, info, status); err != nil {
			unreadable = append(unreadable, &preempt.Outcome{Node: &preempt.Node{Name: info.Node().Name}, Err: err})
		} else {
			nodes = append(nodes, node)
		}
	}

	world := preempt.World{
		Now: a.clock.Now(), Budgets: a.budgets, Classes: plan.Classes,
		DryRun: func(node *preempt.Node) (preempt.DryRun, error) { return a.dryRun(ctx, node) },
	}
	if a.gangs() != nil {
		world.Gang = func(key gang.Key) *preempt.Gang { return a.victimGang(ctx, key) }
	}
	search := a.policy.NewSearch(&a.preemptor, world)
	if extenders := a.extenders(); len(extenders) == 0 {
		plan.Outcomes = search.Shortlist(nodes)
	} else {
		// An extender may drop any node or victim, so no bound holds.
		plan.Outcomes = search.Exhaustive(nodes)
		if err := a.consult(ctx, extenders, search, plan.Outcomes); err != nil {
			return err
		}
	}
	plan.Outcomes = append(plan.Outcomes, unreadable...)
	plan.Best, plan.Invalid = search.Best(plan.Outcomes), search.InvalidAnnotations()

	for _, o := range plan.Outcomes {
		if o.Err != nil {
			klog.FromContext(ctx).Error(o.Err, "Could not search a node for victims", "pod", klog.KObj(a.preemptor.Pod), "node", klog.KRef("", o.Node.Name))
		}
	}
	return nil
}

func (p *Planner) listClasses() (map[string]*schedulingv1.PriorityClass, error) {
	list, err := p.classes.List(labels.Everything())
	if err != nil {
		return nil, fmt.Errorf("list PriorityClasses: %w", err)
	}
	classes := make(map[string]*schedulingv1.PriorityClass, len(list))
	for _, class := range list {
		classes[class.Name] = class
	}
	return classes, nil
}
