package preempt

import (
	"math"

	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// prioritySumSorter prefers the node whose victims' priorities add up to least.
type prioritySumSorter struct{}

func (prioritySumSorter) Name() string { return "MinPrioritySum" }

func (prioritySumSorter) Cost(pods []*victims.Pod) int64 {
	var sum int64
	for _, pod := range pods {
		sum += weight(pod.Priority)
	}
	return sum
}

func (prioritySumSorter) bound(p pool) (int64, pool) {
	var sum int64
	for _, pod := range p.pods[:p.fewest()] {
		sum += weight(pod.Priority)
	}
	return sum, p
}

// weight is never negative, so that one more victim never lowers the sum.
func weight(priority int32) int64 { return int64(priority) - math.MinInt32 }
