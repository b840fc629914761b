package fastpath

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/informers"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
)

// systemConstraints are those of PodTopologySpread's defaultingType System.
var systemConstraints = []v1.TopologySpreadConstraint{
	{TopologyKey: v1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: v1.ScheduleAnyway},
	{TopologyKey: v1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: v1.ScheduleAnyway},
}

// PodTopologySpread's rejections.
var (
	nodeLabelNotMatched   = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, podtopologyspread.ErrReasonNodeLabelNotMatch).WithPlugin(names.PodTopologySpread)
	constraintsNotMatched = fwk.NewStatus(fwk.Unschedulable, podtopologyspread.ErrReasonConstraintsNotMatch).WithPlugin(names.PodTopologySpread)
)

// spreading decides as a profile's PodTopologySpread does.
type spreading struct {
	filters, scores bool
	// defaults are for pods that have no constraint of their own.
	defaults   []v1.TopologySpreadConstraint
	bySystem   bool
	selectorOf func(*v1.Pod) labels.Selector

	// Buffers, with an element for each feasible node.
	sums   []float64
	finals []int64
}

func spreadingOf(args *schedulerconfig.PodTopologySpreadArgs, enabled profile.Plugins, factory informers.SharedInformerFactory) *spreading {
	s := &spreading{filters: enabled.Runs(names.PodTopologySpread, profile.Filter), scores: enabled.Runs(names.PodTopologySpread, profile.Score)}
	if !s.filters && !s.scores {
		return s
	}
	if s.defaults, s.bySystem = args.DefaultConstraints, args.DefaultingType == schedulerconfig.SystemDefaulting; s.bySystem {
		s.defaults = systemConstraints
	}
	if len(s.defaults) > 0 {
		services, controllers := factory.Core().V1().Services().Lister(), factory.Core().V1().ReplicationControllers().Lister()
		replicaSets, statefulSets := factory.Apps().V1().ReplicaSets().Lister(), factory.Apps().V1().StatefulSets().Lister()
		s.selectorOf = func(pod *v1.Pod) labels.Selector {
			return helper.DefaultSelector(pod, services, controllers, replicaSets, statefulSets)
		}
	}
	return s
}

type spreadConstraint struct {
	v1.TopologySpreadConstraint
	selector labels.Selector
}

// spreadRules are one pod's constraints of one kind.
type spreadRules struct {
	pod         *v1.Pod
	constraints []spreadConstraint
	// needAllKeys leaves out the nodes that lack one of the constraints' labels.
	needAllKeys bool
}

// of returns the constraints that filter, and those that score.
func (s *spreading) of(pod *v1.Pod) (hard, soft spreadRules, err error) {
	written := pod.Spec.TopologySpreadConstraints
	hard, soft = spreadRules{pod: pod, needAllKeys: true}, spreadRules{pod: pod, needAllKeys: len(written) > 0 || !s.bySystem}
	var byDefault labels.Selector
	if len(written) == 0 && len(s.defaults) > 0 {
		if byDefault = s.selectorOf(pod); !byDefault.Empty() {
			written = s.defaults
		}
	}
	for _, constraint := range written {
		selector := byDefault
		if selector == nil {
			if selector, err = ownSelector(pod, constraint); err != nil {
				return hard, soft, err
			}
		}
		if constraint.WhenUnsatisfiable == v1.DoNotSchedule && s.filters {
			hard.constraints = append(hard.constraints, spreadConstraint{constraint, selector})
		} else if constraint.WhenUnsatisfiable == v1.ScheduleAnyway && s.scores {
			soft.constraints = append(soft.constraints, spreadConstraint{constraint, selector})
		}
	}
	return hard, soft, nil
}

// ownSelector adds the pod's own values of matchLabelKeys, which older API servers leave to the scheduler.
func ownSelector(pod *v1.Pod, constraint v1.TopologySpreadConstraint) (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector)
	if err != nil || !utilfeature.DefaultFeatureGate.Enabled(features.MatchLabelKeysInPodTopologySpread) {
		return selector, err
	}
	for _, key := range constraint.MatchLabelKeys {
		if value, ok := pod.Labels[key]; ok {
			same, _ := labels.SelectorFromSet(labels.Set{key: value}).Requirements()
			selector = selector.Add(same...)
		}
	}
	return selector, nil
}

// siblings are none for an empty selector, as upstream has it.
func (r spreadRules) siblings(nodes *nodeTable, constraint spreadConstraint) podCounts {
	if constraint.selector.Empty() {
		return nil
	}
	return nodes.matching(siblingsIn(r.pod.Namespace, constraint.selector))
}

// counts reports whether a constraint selects the other pod.
func (r spreadRules) counts(other fwk.PodInfo) bool {
	return other.GetPod().Namespace == r.pod.Namespace &&
		slices.ContainsFunc(r.constraints, func(c spreadConstraint) bool { return c.selector.Matches(labels.Set(other.GetPod().Labels)) })
}

func (r spreadRules) domains(nodes *nodeTable) []*domains {
	all := make([]*domains, len(r.constraints))
	for i, constraint := range r.constraints {
		all[i] = nodes.domainsBy(constraint.TopologyKey)
	}
	return all
}

func hasAll(all []*domains, slot int) bool {
	for _, d := range all {
		if !d.labelled[slot] {
			return false
		}
	}
	return true
}

// filter rejects the nodes that lack a label, and those whose domain would be too far ahead of the emptiest.
func (r spreadRules) filter(c *cycle, reject rejecter) {
	domains := r.domains(c.nodes)
	for i, constraint := range r.constraints {
		d, inclusions := domains[i], c.inclusions()
		isCounted := func(slot int) bool { return constraint.includes(inclusions[slot]) && hasAll(domains, slot) }
		counts, exists := make([]int32, len(d.ids)), make([]bool, len(d.ids))
		for _, count := range r.siblings(c.nodes, constraint) {
			if slot := int(count.slot); isCounted(slot) {
				counts[d.of[slot]] += count.pods
			}
		}
		least, existing := int32(math.MaxInt32), int32(0)
		for slot, id := range d.of {
			if !exists[id] && isCounted(slot) {
				exists[id], least, existing = true, min(least, counts[id]), existing+1
			}
		}
		if existing < ptr.Deref(constraint.MinDomains, 1) {
			least = 0
		}
		most := int64(least) + int64(constraint.MaxSkew)
		if constraint.selector.Matches(labels.Set(r.pod.Labels)) {
			most--
		}
		for slot, id := range d.of {
			if !d.labelled[slot] {
				reject(slot, nodeLabelNotMatched)
			} else if int64(counts[id]) > most {
				reject(slot, constraintsNotMatched)
			}
		}
	}
}

// An inclusion is what a constraint's node inclusion policies may ask of a node.
type inclusion struct{ selected, tolerated bool }

func (c *cycle) inclusions() []inclusion {
	required, comparing := nodeaffinity.GetRequiredNodeAffinity(c.pod), utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators)
	return c.byConstraints.inclusions.current(c.nodes, func(info fwk.NodeInfo) inclusion {
		selected, _ := required.Match(info.Node()) // A term that cannot be parsed matches nothing.
		_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, info.Node().Spec.Taints, c.pod.Spec.Tolerations, helper.DoNotScheduleTaintsFilterFunc(), comparing)
		return inclusion{selected, !untolerated}
	})
}

func (c *spreadConstraint) includes(node inclusion) bool {
	return (node.selected || ptr.Deref(c.NodeAffinityPolicy, "") == v1.NodeInclusionPolicyIgnore) &&
		(node.tolerated || ptr.Deref(c.NodeTaintsPolicy, "") != v1.NodeInclusionPolicyHonor)
}
