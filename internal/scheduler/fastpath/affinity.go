package fastpath

import (
	"errors"
	"math"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
)

// InterPodAffinity's rejections.
var (
	affinityNotMatched             = fwk.NewStatus(fwk.UnschedulableAndUnresolvable, interpodaffinity.ErrReasonAffinityRulesNotMatch).WithPlugin(names.InterPodAffinity)
	antiAffinityNotMatched         = fwk.NewStatus(fwk.Unschedulable, interpodaffinity.ErrReasonAntiAffinityRulesNotMatch).WithPlugin(names.InterPodAffinity)
	existingAntiAffinityNotMatched = fwk.NewStatus(fwk.Unschedulable, interpodaffinity.ErrReasonExistingAntiAffinityRulesNotMatch).WithPlugin(names.InterPodAffinity)
)

// affinities decides as a profile's InterPodAffinity does.
type affinities struct {
	args            *schedulerconfig.InterPodAffinityArgs
	filters, scores bool
	namespaces      corelisters.NamespaceLister
	// buffer has an element for each feasible node.
	buffer []int64
}

func affinitiesOf(args *schedulerconfig.InterPodAffinityArgs, enabled profile.Plugins, factory informers.SharedInformerFactory) *affinities {
	a := &affinities{args: args, filters: enabled.Runs(names.InterPodAffinity, profile.Filter), scores: enabled.Runs(names.InterPodAffinity, profile.Score)}
	if a.filters || a.scores {
		a.namespaces = factory.Core().V1().Namespaces().Lister()
	}
	return a
}

// A pull is some pods, which act on every node that shares a label's value with one of theirs.
type pull struct {
	topologyKey string
	pods        podCounts
	weight      int64
}

// affinityRules are the terms of one pod, and those of others that match it.
type affinityRules struct {
	pod             *v1.Pod
	namespaceLabels func() labels.Set
	// near and away are its own required terms.
	near, away []fwk.AffinityTerm
	// shunning are the pods whose required anti-affinity keeps it away.
	shunning    []pull
	preferences []pull
}

func (a *affinities) of(pod *v1.Pod, nodes *nodeTable) (r affinityRules, err error) {
	if !a.filters && !a.scores {
		return r, nil
	}
	r.pod, r.namespaceLabels = pod, sync.OnceValue(func() labels.Set {
		return interpodaffinity.GetNamespaceLabelsSnapshot(klog.Logger{}, pod.Namespace, a.namespaces)
	})
	own := &framework.PodInfo{}
	if pod.Spec.Affinity != nil {
		if own, err = framework.NewPodInfo(pod); err != nil {
			return r, err
		}
	}
	if a.filters {
		r.near, r.away = own.RequiredAffinityTerms, own.RequiredAntiAffinityTerms
	}
	for _, terms := range [][]fwk.AffinityTerm{r.near, r.away} {
		for i := range terms {
			err = errors.Join(err, a.resolve(&terms[i]))
		}
	}
	wishes := preferencesOf(own)
	scores := a.scores && (len(wishes) > 0 || !a.args.IgnorePreferredTermsOfExistingPods)
	for _, wish := range wishes {
		if err = errors.Join(err, a.resolve(&wish.AffinityTerm)); scores {
			r.prefer(pull{wish.TopologyKey, nodes.matching(podSelector{terms: []fwk.AffinityTerm{wish.AffinityTerm}}), int64(wish.Weight)})
		}
	}
	for held := range nodes.termsMatching(pod, r.namespaceLabels) {
		switch theirs := (pull{held.topologyKey, held.holders, int64(held.weight)}); {
		case held.kind == requiredAntiAffinity:
			if a.filters && theirs.reachesAny(nodes) {
				r.shunning = append(r.shunning, theirs)
			}
		case scores && held.kind == requiredAffinity:
			theirs.weight = int64(a.args.HardPodAffinityWeight)
			r.prefer(theirs)
		case scores:
			r.prefer(theirs)
		}
	}
	return r, err
}

// resolve lists the namespaces that a term selects, unless it takes all.
func (a *affinities) resolve(term *fwk.AffinityTerm) error {
	if term.NamespaceSelector.Empty() {
		return nil
	}
	selected, err := a.namespaces.List(term.NamespaceSelector)
	for _, namespace := range selected {
		term.Namespaces.Insert(namespace.Name)
	}
	term.NamespaceSelector = labels.Nothing()
	return err
}

func (p pull) reachesAny(nodes *nodeTable) bool {
	labelled := nodes.domainsBy(p.topologyKey).labelled
	return slices.ContainsFunc(p.pods, func(count podCount) bool { return labelled[count.slot] })
}

func (r *affinityRules) prefer(p pull) {
	if len(p.pods) > 0 && p.weight != 0 {
		r.preferences = append(r.preferences, p)
	}
}

func (r *affinityRules) restricts() bool { return len(r.near)+len(r.away)+len(r.shunning) > 0 }

// filter applies the rules in upstream's order.
func (r *affinityRules) filter(nodes *nodeTable, reject rejecter) {
	if len(r.near) > 0 {
		r.keepNear(nodes, reject)
	}
	for _, term := range r.away {
		pull{topologyKey: term.TopologyKey, pods: nodes.matching(podSelector{terms: []fwk.AffinityTerm{term}})}.keepAway(nodes, reject, antiAffinityNotMatched)
	}
	for _, p := range r.shunning {
		p.keepAway(nodes, reject, existingAntiAffinityNotMatched)
	}
}

func (p pull) keepAway(nodes *nodeTable, reject rejecter, why *fwk.Status) {
	if len(p.pods) == 0 {
		return
	}
	d := nodes.domainsBy(p.topologyKey)
	byDomain := d.sum(p.pods)
	for slot, id := range d.of {
		if byDomain[id] > 0 && d.labelled[slot] {
			reject(slot, why)
		}
	}
}

// keepNear counts only the pods that match all of the terms. The first of some that are drawn to one another may go anywhere.
func (r *affinityRules) keepNear(nodes *nodeTable, reject rejecter) {
	selector := podSelector{terms: r.near}
	peers := nodes.matching(selector)
	isFirst := selector.matches(r.pod) && !slices.ContainsFunc(r.near, func(term fwk.AffinityTerm) bool {
		return pull{topologyKey: term.TopologyKey, pods: peers}.reachesAny(nodes)
	})
	for _, term := range r.near {
		d := nodes.domainsBy(term.TopologyKey)
		byDomain := d.sum(peers)
		for slot, id := range d.of {
			if !d.labelled[slot] || byDomain[id] == 0 && !isFirst {
				reject(slot, affinityNotMatched)
			}
		}
	}
}

// seeks reports whether the pod's required affinity matches the other.
func (r *affinityRules) seeks(other fwk.PodInfo) bool {
	return len(r.near) > 0 && podSelector{terms: r.near}.matches(other.GetPod())
}

// repels reports whether an anti-affinity of either pod matches the other. Upstream asks that of a nominee only if the pod has some restriction anyway.
func (r *affinityRules) repels(other fwk.PodInfo) bool {
	return r.restricts() && (slices.ContainsFunc(r.away, func(term fwk.AffinityTerm) bool { return term.Matches(other.GetPod(), nil) }) ||
		slices.ContainsFunc(other.GetRequiredAntiAffinityTerms(), func(term fwk.AffinityTerm) bool { return term.Matches(r.pod, r.namespaceLabels()) }))
}

func (a *affinities) score(nodes *nodeTable, preferences []pull, feasible []int) []int64 {
	scores := resized(&a.buffer, len(feasible))
	for _, p := range preferences {
		d := nodes.domainsBy(p.topologyKey)
		byDomain := d.sum(p.pods)
		for i, slot := range feasible {
			if d.labelled[slot] {
				scores[i] += p.weight * int64(byDomain[d.of[slot]])
			}
		}
	}
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	for _, score := range scores {
		least, most = min(least, score), max(most, score)
	}
	for i, score := range scores {
		// It is upstream's expression, to round alike.
		scores[i] = int64(float64(fwk.MaxScore) * (float64(score-least) / float64(max(1, most-least))))
	}
	return scores
}
