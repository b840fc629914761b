// Package planner runs the victim search on a scheduler's snapshot. It only
// reads: acting on a Plan, or explaining it, is the caller's part.
package planner

import (
	"context"
	"fmt"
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

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/pdb"
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/disruptions"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/gangs"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// A Planner plans preemptions for one profile, one at a time.
type Planner struct {
	handle     fwk.Handle
	policy     *preempt.Policy
	classifier qos.Classifier
	clock      clock.WithDelayedExecution
	tracker    *disruptions.Tracker
	classes    schedulinglisters.PriorityClassLister
	// reports is first called once a filter has read them, so that preemption
	// alone needs no access to CustomNodeResources.
	reports func() (*reports.Source, error)
	// groups finds the members of native pod groups. It is nil without their feature gate.
	groups *preemption.Evaluator
	// gangs returns nil if the profile does not run Coscheduling.
	gangs func() *gangs.Manager

	memo atomic.Pointer[nodePodsMemo] // nil while empty
}

// New returns a planner. Call it before the handle's informers start.
func New(ctx context.Context, handle fwk.Handle, policy *preempt.Policy, classifier qos.Classifier) *Planner {
	shared := state.For(handle)
	p := &Planner{
		handle: handle, policy: policy, classifier: classifier, clock: shared.Clock(),
		tracker: shared.Disruptions(),
		classes: handle.SharedInformerFactory().Scheduling().V1().PriorityClasses().Lister(),
		reports: sync.OnceValues(func() (*reports.Source, error) { return shared.Reports(ctx) }),
		gangs:   sync.OnceValue(shared.GangsIfEnabled),
	}
	if features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate); features.EnableGenericWorkload {
		p.groups = preemption.NewEvaluator("", handle, nil, preemption.NewExecutor(handle, features))
	}
	return p
}

// An attempt is the search for one pod: the preemptor, or one of its siblings.
type attempt struct {
	*Planner
	state      fwk.CycleState
	preemptor  victims.Pod
	check      usage.ResourceCheck
	budgets    *pdb.View
	nodes      fwk.NodeInfoLister
	podsByNode *nodePodsMemo
	grouped    groupedPods
	surpluses  map[gang.Key]int
	// forGang is set if the pod is planned along with its siblings.
	forGang gang.Key
}

// on returns an attempt for another pod that shares this one's findings.
func (a attempt) on(state fwk.CycleState, pod *v1.Pod, budgets *pdb.View) *attempt {
	a.state, a.preemptor, a.check = state, a.describe(pod), usage.NewResourceCheck(usage.RequestList(&framework.PodInfo{Pod: pod}))
	a.budgets, a.grouped = budgets, groupedPods{}
	return &a
}

// Plan finds the best victims for a pod that the filters, run with this state,
// have rejected on every node.
func (p *Planner) Plan(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*Plan, error) {
	a := attempt{
		Planner: p, nodes: p.handle.SnapshotSharedLister().NodeInfos(), podsByNode: p.currentMemo(), surpluses: map[gang.Key]int{},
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
				plan.Awaited = append(plan.Awaited, v.PodInfo)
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

	cluster := preempt.Cluster{
		Now: a.clock.Now(), Budgets: a.budgets, Classes: plan.Classes,
		DryRun: func(node *preempt.Node) (preempt.DryRun, error) { return a.dryRun(ctx, node) },
	}
	if a.gangs() != nil {
		cluster.Gang = func(key gang.Key) *preempt.Gang { return a.victimGang(ctx, key) }
	}
	search := a.policy.NewSearch(&a.preemptor, cluster)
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
