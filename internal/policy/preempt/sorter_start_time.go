package preempt

import (
	"math"
	"slices"

	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// startTimeSorter prefers the node whose top-priority victims started last,
// which throws away the least work.
type startTimeSorter struct{}

func (startTimeSorter) Name() string { return "LatestEarliestStartTime" }

func (startTimeSorter) Cost(pods []*victims.Pod) int64 {
	cost := age(pods[0])
	for _, pod := range pods[1:] {
		if pod.Priority == pods[0].Priority {
			cost = max(cost, age(pod))
		}
	}
	return cost
}

// bound tries each priority as the victims' highest. At best every pod below
// it goes, and then its own pods, newest first, until there is room.
func (startTimeSorter) bound(p pool) (int64, pool) {
	newestFirst := pool{need: p.need, pods: slices.Clone(p.pods)}
	least := int64(math.MaxInt64)
	for from, to := 0, 0; from < len(p.pods); from = to {
		to = p.endOfPriority(p.pods[from].Priority)
		slices.SortFunc(newestFirst.pods[from:to], func(a, b *PodInfo) int { return b.Start.Compare(a.Start) })
		if taken := newestFirst.shortestPrefix(); taken <= to {
			least = min(least, age(&newestFirst.pods[max(from, taken-1)].Pod))
		}
	}
	return least, p
}

func age(pod *victims.Pod) int64 { return -pod.Start.UnixMicro() }
