// Package planner finds victims for a pod, and places for a whole gang, on a scheduler's snapshot. It only
// reads: acting on a Plan, or explaining it, is the caller's part.
package planner

import (
	"context"
	"fmt"
	"sync"
	"time"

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
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/quotas"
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
	isForeign  func(*v1.Pod) bool
	// groups finds the members of native pod groups. It is nil without their feature gate.
	groups *preemption.Evaluator
	// gangs returns nil if the profile does not run Coscheduling.
	gangs func() *gangs.Manager
	// quotas returns nil if no profile runs CapacityScheduling.
	quotas func() *quotas.Ledger

	podsByNode usage.NodeMemo[*pdb.Selectors, *nodePods]
	outlines   []outline
}

// New returns a planner. Call it before the handle's informers start.
func New(handle fwk.Handle, policy *preempt.Policy, classifier qos.Classifier) *Planner {
	shared := state.For(handle)
	p := &Planner{
		handle: handle, policy: policy, classifier: classifier, clock: shared.Clock(),
		tracker: shared.Disruptions(),
		classes: handle.SharedInformerFactory().Scheduling().V1().PriorityClasses().Lister(),
		gangs:   sync.OnceValue(shared.GangsIfEnabled),
		quotas:  shared.QuotasIfAny,
	}
	if !policy.PreemptsForeign {
		p.isForeign = shared.IsForeign
	}
	if features := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate); features.EnableGenericWorkload {
		p.groups = preemption.NewEvaluator("", handle, nil, preemption.NewExecutor(handle, features))
	}
	return p
}

// An attempt is the search for one pod: a lone one, or the member of a gang.
type attempt struct {
	*Planner
	state     fwk.CycleState
	preemptor victims.Pod
	check     usage.ResourceCheck
	budgets   *pdb.View
	nodes     fwk.NodeInfoLister
	grouped   groupedPods
	surpluses map[gang.Key]int
	nominees  *nominees
	// reclaims is true if the pod has candidates in other namespaces, which may be of any priority.
	reclaims bool
}

func (p *Planner) attempt(state fwk.CycleState, pod *v1.Pod, budgets *pdb.View, surpluses map[gang.Key]int) *attempt {
	return &attempt{
		Planner: p, state: state, preemptor: p.describe(pod), check: usage.NewResourceCheck(usage.RequestList(&framework.PodInfo{Pod: pod})),
		budgets: budgets, nodes: p.handle.SnapshotSharedLister().NodeInfos(), grouped: groupedPods{}, surpluses: surpluses,
		nominees: &nominees{handle: p.handle},
	}
}

// Plan finds the best victims for a pod that the filters, run with this state,
// have rejected on every node.
func (p *Planner) Plan(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*Plan, error) {
	all, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, fmt.Errorf("list nodes: %w", err)
	}
	plan := &Plan{Surpluses: map[gang.Key]int{}, clusterSize: len(all)}
	p.begin(plan)
	a := p.attempt(state, pod, plan.Budgets, plan.Surpluses)
	if plan.Ineligible, plan.Awaited = a.ineligible(ctx, statuses); plan.Ineligible == "" {
		candidates := a.candidates()
		shares := sharesOf(candidates)
		plan.restrained = candidates.AreRestrained()
		resolvable := countUnschedulable(statuses, plan.clusterSize)
		if resolvable == 0 {
			all = nil // This leaves no outlines either, so no node counts as within a share.
		}
		if !reclaims(shares) {
			all = p.withLowerPriority(all, a.preemptor.Priority)
		}
		if err := a.search(ctx, all, statuses, shares, plan); err != nil {
			return nil, err
		}
		if plan.Best == nil && !plan.Reclaims {
			plan.withinShare = a.countWithinShare(candidates, statuses)
			plan.noVictims = resolvable - len(plan.Outcomes) - plan.withinShare
		}
	}
	p.conclude(plan, pod)
	return plan, nil
}

// begin fixes what the plan goes by.
func (p *Planner) begin(plan *Plan) {
	list, _ := p.classes.List(labels.Everything()) // A store in memory does not fail.
	plan.Budgets, plan.Classes = p.tracker.Budgets(), make(map[string]*schedulingv1.PriorityClass, len(list))
	for _, class := range list {
		plan.Classes[class.Name] = class
	}
}

// conclude notes whom the plan waits for, and voids it if the preemptor's last victims went in vain too recently.
func (p *Planner) conclude(plan *Plan, preemptor *v1.Pod) {
	now, placements := p.clock.Now(), plan.Placements(preemptor)
	var evicts bool
	for _, placement := range placements {
		for _, v := range placement.Victims {
			if evicts = evicts || !v.Terminating; v.Terminating {
				plan.Awaited = append(plan.Awaited, v.PodInfo)
			}
		}
	}
	for _, awaited := range plan.Awaited {
		if stuck := preempt.WhenStuck(awaited.Pod.Pod, now); plan.RetryAt.IsZero() || stuck.Before(plan.RetryAt) {
			plan.RetryAt = stuck
		}
	}
	var next time.Time
	for _, placement := range placements {
		if !evicts {
			break
		}
		if at := p.tracker.NextEviction(placement.Pod.UID); at.After(next) {
			next = at
		}
	}
	if next.After(now) {
		plan.Ineligible, plan.RetryAt = "not eligible for a while, as its last victims made no room for it.", next
		if plan.Best, plan.Outcomes, plan.Awaited = nil, nil, nil; plan.Gang != nil {
			plan.Gang.Paused, plan.Gang.Placements = plan.Gang.Placements, nil
		}
	}
}

func (a *attempt) search(ctx context.Context, all []fwk.NodeInfo, statuses fwk.NodeToStatusReader, shares []*preempt.Shares, plan *Plan) error {
	a.reclaims = reclaims(shares)
	plan.Reclaims = a.reclaims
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
		Now: a.clock.Now(), Budgets: a.budgets, Classes: plan.Classes, IsForeign: a.isForeign, Refused: a.tracker.Refused(), Node: a.nodeNamed,
		DryRun: func(node *preempt.Node) (preempt.DryRun, error) { return a.dryRun(ctx, node) },
	}
	if a.gangs() != nil {
		cluster.Gang = func(key gang.Key) *preempt.Gang { return a.victimGang(ctx, key) }
		cluster.OwnGang, _ = a.gangs().KeyOf(a.preemptor.Pod)
	}
	var err error
	for _, cluster.Shares = range shares {
		if err = a.searchIn(ctx, cluster, nodes, plan); err != nil || plan.Best != nil {
			break
		}
	}
	if err == nil && plan.Best == nil && len(cluster.Refused) > 0 {
		// With no other victim, those that were refused are worth another try.
		cluster.Refused = nil
		err = a.searchIn(ctx, cluster, nodes, plan)
	}
	plan.Outcomes = append(plan.Outcomes, unreadable...)
	for _, o := range plan.Outcomes {
		if o.Err != nil {
			klog.FromContext(ctx).Error(o.Err, "Could not search a node for victims", "pod", klog.KObj(a.preemptor.Pod), "node", klog.KRef("", o.Node.Name))
		}
	}
	return err
}

func (a *attempt) nodeNamed(name string) *v1.Node {
	if info, err := a.nodes.Get(name); err == nil {
		return info.Node()
	}
	return nil
}

func (a *attempt) searchIn(ctx context.Context, cluster preempt.Cluster, nodes []*preempt.Node, plan *Plan) error {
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
	plan.Best, plan.Invalid = search.Best(plan.Outcomes), search.InvalidAnnotations()
	return nil
}
