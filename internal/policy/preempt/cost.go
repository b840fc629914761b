package preempt

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// A cost ranks a node. The lowest wins.
type cost struct {
	// keys are the number of last-resort victims, then one key per sorter.
	// They are empty, and so lowest, if all the victims are terminating.
	keys []int64
	node string
}

func (c cost) compare(other cost) int {
	return cmp.Or(slices.Compare(c.keys, other.keys), strings.Compare(c.node, other.node))
}

// costOf ranks an outcome that has victims.
func (p *Policy) costOf(o *Outcome) cost {
	var live []*victims.Pod
	for _, v := range o.Victims {
		if !v.Terminating {
			live = append(live, &v.Pod)
		}
	}
	c := cost{node: o.Node.Name}
	if len(live) > 0 {
		c.keys = append(c.keys, lastResorts(o.Victims))
		for _, sorter := range p.sorters {
			c.keys = append(c.keys, sorter.Cost(live))
		}
	}
	return c
}

func lastResorts(all []Victim) (count int64) {
	for _, v := range all {
		if v.Overridden != nil {
			count++
		}
	}
	return count
}

// leastCost returns a cost that no victims out of the given pods are below, or
// false if all of them do not free enough. The pods are least important first.
// The first few of a policy's sorters give a looser bound than all of them.
//
// Checkers, budgets and filters only take choices away, and a group's members
// elsewhere only add to a cost, so the bound holds whatever they do.
func leastCost(sorters []victims.Sorter, node *Node, pods []*PodInfo, isLastResort func(*PodInfo) bool) (cost, bool) {
	live, terminating := partition(pods, func(pod *PodInfo) bool { return pod.Terminating })
	options := pool{pods: live, need: unmet(node.Shortfall, terminating)}
	c := cost{node: node.Name}
	if len(terminating) > 0 && len(options.need) == 0 {
		return c, true
	}
	if !options.suffices() {
		return c, false
	}

	c.keys = make([]int64, 1, 1+len(sorters))
	ordinary, _ := partition(live, isLastResort)
	if without := (pool{pods: ordinary, need: options.need}); without.suffices() {
		options = without
	} else {
		c.keys[0] = 1
	}
	for _, sorter := range sorters {
		key := int64(math.MinInt64)
		if bounded, ok := sorter.(boundedSorter); ok {
			key, options = bounded.bound(options)
		}
		c.keys = append(c.keys, key)
	}
	return c, true
}

// partition keeps the order, and copies nothing if no pod matches.
func partition(pods []*PodInfo, matches func(*PodInfo) bool) (others, matching []*PodInfo) {
	if !slices.ContainsFunc(pods, matches) {
		return pods, nil
	}
	for _, pod := range pods {
		if matches(pod) {
			matching = append(matching, pod)
		} else {
			others = append(others, pod)
		}
	}
	return others, matching
}
