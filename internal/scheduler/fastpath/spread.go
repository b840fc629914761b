package fastpath

import (
	"context"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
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
	"k8s.io/utils/ptr"
)

// systemConstraints are those of PodTopologySpread's defaultingType System.
var systemConstraints = []v1.TopologySpreadConstraint{
	{TopologyKey: v1.LabelHostname, MaxSkew: 3},
	{TopologyKey: v1.LabelTopologyZone, MaxSkew: 5},
}

// spreading gives PodTopologySpread's score to pods that have no constraints of
// their own. The plugin looks at every pod of the cluster for each; this counts
// again only on the nodes that have changed.
type spreading struct {
	constraints []v1.TopologySpreadConstraint
	// needAllKeys leaves out the nodes that lack one of the constraints' labels.
	needAllKeys        bool
	selectorOf         func(*v1.Pod) labels.Selector
	compareTolerations bool

	// Buffers, with an element for each feasible node.
	sums   []float64
	scores []int64
}

// spreadingOf returns nil if the profile has no default constraint that scores.
func spreadingOf(args *schedulerconfig.PodTopologySpreadArgs, factory informers.SharedInformerFactory) *spreading {
	s := &spreading{constraints: systemConstraints, compareTolerations: utilfeature.DefaultFeatureGate.Enabled(features.TaintTolerationComparisonOperators)}
	if args.DefaultingType != schedulerconfig.SystemDefaulting {
		s.needAllKeys = true
		s.constraints = slices.DeleteFunc(slices.Clone(args.DefaultConstraints), func(c v1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable != v1.ScheduleAnyway
		})
	}
	if len(s.constraints) == 0 {
		return nil
	}
	services, controllers := factory.Core().V1().Services().Lister(), factory.Core().V1().ReplicationControllers().Lister()
	replicaSets, statefulSets := factory.Apps().V1().ReplicaSets().Lister(), factory.Apps().V1().StatefulSets().Lister()
	s.selectorOf = func(pod *v1.Pod) labels.Selector {
		return helper.DefaultSelector(pod, services, controllers, replicaSets, statefulSets)
	}
	return s
}

// withoutDefaultSpreading returns the pod with a constraint of its own that does
// not score, which has PodTopologySpread's PreScore skip it at once.
func withoutDefaultSpreading(pod *v1.Pod) *v1.Pod {
	exempt := *pod
	exempt.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{WhenUnsatisfiable: v1.DoNotSchedule}}
	return &exempt
}

// leftOut stands in for the sum of a node that lacks a needed label.
const leftOut = -1

// of returns nil if the pod is not spread.
func (s *spreading) of(ctx context.Context, pod *v1.Pod, nodes *nodeTable) spreader {
	if s == nil {
		return nil
	}
	selector := s.selectorOf(pod)
	if selector.Empty() {
		return nil
	}
	return func(feasible []int) []int64 { return s.score(ctx, pod, selector, nodes, feasible) }
}

func (s *spreading) score(ctx context.Context, pod *v1.Pod, selector labels.Selector, nodes *nodeTable, feasible []int) []int64 {
	siblings := nodes.matching(pod.Namespace, selector)
	domains := make([]*domains, len(s.constraints))
	for i, constraint := range s.constraints {
		domains[i] = nodes.domainsBy(constraint.TopologyKey)
	}
	takesPart := func(slot int) bool { return !s.needAllKeys || hasAll(domains, slot) }

	sums, taking := resized(&s.sums, len(feasible)), len(feasible)
	if s.needAllKeys {
		for i, slot := range feasible {
			if !takesPart(slot) {
				sums[i] = leftOut
				taking--
			}
		}
	}
	for i, constraint := range s.constraints {
		if constraint.TopologyKey == v1.LabelHostname {
			addByNode(sums, feasible, domains[i], siblings, weightOf(taking), constraint.MaxSkew)
			continue
		}
		counts, isCounted := make([]int, len(domains[i].ids)), s.inclusion(ctx, pod, constraint)
		for slot, count := range siblings {
			if takesPart(slot) && isCounted(nodes.list[slot].Node()) {
				counts[domains[i].of[slot]] += count
			}
		}
		addByDomain(sums, feasible, domains[i], counts, constraint.MaxSkew)
	}
	return s.normalize(sums)
}

func hasAll(all []*domains, slot int) bool {
	return !slices.ContainsFunc(all, func(d *domains) bool { return !d.labelled[slot] })
}

// inclusion returns whether the pods on a node count towards its domain.
func (s *spreading) inclusion(ctx context.Context, pod *v1.Pod, constraint v1.TopologySpreadConstraint) func(*v1.Node) bool {
	required := nodeaffinity.GetRequiredNodeAffinity(pod)
	return func(node *v1.Node) bool {
		if ptr.Deref(constraint.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor {
			if matches, _ := required.Match(node); !matches { // A term that cannot be parsed matches nothing.
				return false
			}
		}
		if ptr.Deref(constraint.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyIgnore {
			return true
		}
		_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(klog.FromContext(ctx), node.Spec.Taints, pod.Spec.Tolerations,
			helper.DoNotScheduleTaintsFilterFunc(), s.compareTolerations)
		return !untolerated
	}
}

func weightOf(domains int) float64 { return math.Log(float64(domains + 2)) }

// crowding is one constraint's part of a node's sum. It is upstream's expression, to round alike.
func crowding(count int, weight float64, maxSkew int32) float64 {
	return float64(count)*weight + float64(maxSkew-1)
}

func addByNode(sums []float64, feasible []int, d *domains, siblings map[int]int, weight float64, maxSkew int32) {
	// Few nodes have siblings, so they are looked up first and the rest filled in.
	with := make([]int, 0, len(siblings))
	for slot := range siblings {
		with = append(with, slot)
	}
	slices.Sort(with)
	for i, slot := range feasible {
		for len(with) > 0 && with[0] < slot {
			with = with[1:]
		}
		if sums[i] == leftOut || !d.labelled[slot] {
			continue
		}
		count := 0
		if len(with) > 0 && with[0] == slot {
			count = siblings[slot]
		}
		sums[i] += crowding(count, weight, maxSkew)
	}
}

func addByDomain(sums []float64, feasible []int, d *domains, counts []int, maxSkew int32) {
	seen, distinct := make([]bool, len(counts)), 0
	for i, slot := range feasible {
		if id := d.of[slot]; !seen[id] && sums[i] != leftOut {
			seen[id] = true
			distinct++
		}
	}
	weight := weightOf(distinct)
	for i, slot := range feasible {
		if sums[i] != leftOut && d.labelled[slot] {
			sums[i] += crowding(counts[d.of[slot]], weight, maxSkew)
		}
	}
}

// normalize gives the least crowded node 100, and one that is left out 0.
func (s *spreading) normalize(sums []float64) []int64 {
	scores := resized(&s.scores, len(sums))
	least, most := int64(math.MaxInt64), int64(0)
	for i, sum := range sums {
		if scores[i] = int64(math.Round(sum)); sum != leftOut {
			least, most = min(least, scores[i]), max(most, scores[i])
		}
	}
	for i, raw := range scores {
		switch raw {
		case leftOut:
			scores[i] = 0
		case least:
			scores[i] = fwk.MaxScore
		default:
			scores[i] = fwk.MaxScore * (most + least - raw) / most
		}
	}
	return scores
}
