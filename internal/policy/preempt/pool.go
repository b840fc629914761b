package preempt

import (
	"slices"
	"sort"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// A pool is pods that victims may be picked from, and what the victims must
// free at the least. It does the arithmetic behind a node's lower bound.
type pool struct {
	pods []*PodInfo // least important first
	need resources.List
}

// A boundedSorter can say what a node costs at the least, without a dry run.
type boundedSorter interface {
	// bound returns a cost that no sufficient set of the pool's pods is below,
	// and a pool that holds every set with exactly that cost. Later sorters
	// only break ties, so they need look no further. The pool must suffice.
	bound(pool) (int64, pool)
}

// suffices reports whether there is a pod to evict, and all together free enough.
func (p pool) suffices() bool { return p.shortestPrefix() <= len(p.pods) }

// shortestPrefix returns how many pods must go, in order, to free enough. That
// is at least 1, and more than there are if they do not suffice.
func (p pool) shortestPrefix() int {
	count := 1
	for _, need := range p.need {
		count = max(count, countToCover(need.Value, len(p.pods), func(i int) int64 { return p.pods[i].Requests.Of(need.Resource) }))
	}
	return count
}

// fewest returns a count that no sufficient set is smaller than.
func (p pool) fewest() int {
	count := 1
	for _, need := range p.need {
		requests := make([]int64, 0, 32) // On the stack for most nodes.
		for _, pod := range p.pods {
			requests = append(requests, pod.Requests.Of(need.Resource))
		}
		slices.Sort(requests)
		slices.Reverse(requests)
		count = max(count, countToCover(need.Value, len(requests), func(i int) int64 { return requests[i] }))
	}
	return count
}

// countToCover returns how many of n amounts reach the need, or n+1 if all do not.
func countToCover(need int64, n int, amount func(i int) int64) int {
	for i := range n {
		if need -= amount(i); need <= 0 {
			return i + 1
		}
	}
	return n + 1
}

// endOfPriority returns the number of pods whose priority is at most the given one.
func (p pool) endOfPriority(priority int32) int {
	return sort.Search(len(p.pods), func(i int) bool { return p.pods[i].Priority > priority })
}

// unmet returns what is still needed once the pods have gone.
func unmet(need resources.List, gone []*PodInfo) resources.List {
	if len(gone) == 0 {
		return need
	}
	var left resources.List
	for _, n := range need {
		for _, pod := range gone {
			n.Value = max(0, n.Value-pod.Requests.Of(n.Resource))
		}
		if n.Value > 0 {
			left = append(left, n)
		}
	}
	return left
}
