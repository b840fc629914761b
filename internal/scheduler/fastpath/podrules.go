package fastpath

import (
	"errors"

	fwk "k8s.io/kube-scheduler/framework"
)

// podRules are what ties one pod to others, as far as its profile heeds that.
type podRules struct {
	hardSpread, softSpread spreadRules
	affinityRules
}

func (c *cycle) podRules() (rules podRules, err error) {
	var spreadErr error
	rules.hardSpread, rules.softSpread, spreadErr = c.plugins.spreading.of(c.pod)
	rules.affinityRules, err = c.plugins.affinities.of(c.pod, c.nodes)
	return rules, errors.Join(spreadErr, err)
}

// restriction names a kind of rule that can refuse a node, or is "" if both plugins' PreFilter would skip the pod.
func (r *podRules) restriction() fallback {
	switch {
	case r.restricts():
		return byPodAffinity
	case len(r.hardSpread.constraints) > 0:
		return bySpread
	default:
		return ""
	}
}

// A rejecter is told of each rule that a node breaks.
type rejecter func(slot int, why *fwk.Status)

// filter rejects the nodes that break a rule. It leaves the pod to upstream if a nominated pod bears on one.
func (r *podRules) filter(c *cycle, results []nodeResult) fallback {
	if r.restriction() == "" {
		return ""
	}
	reject := func(slot int, _ *fwk.Status) { results[slot] = rejected }
	r.hardSpread.filter(c, reject)
	r.affinityRules.filter(c.nodes, reject)
	switch isFeasible := func(slot int) bool { return results[slot].feasible() }; {
	case c.nodes.anyNominee(c.pod, isFeasible, r.repels):
		return byPodAffinity
	case c.nodes.anyNominee(c.pod, isFeasible, r.hardSpread.counts):
		return bySpread
	default:
		return ""
	}
}

func (r *podRules) scorers(c *cycle) (scorers []scorer) {
	if len(r.softSpread.constraints) > 0 {
		scorers = append(scorers, scorer{c.plugins.weights.spread, func(feasible []int) []int64 { return c.plugins.spreading.score(c, r.softSpread, feasible) }})
	}
	if len(r.preferences) > 0 {
		scorers = append(scorers, scorer{c.plugins.weights.podAffinity, func(feasible []int) []int64 { return c.plugins.affinities.score(c.nodes, r.preferences, feasible) }})
	}
	return scorers
}
