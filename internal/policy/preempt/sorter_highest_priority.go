package preempt

import "github.com/ebb-scheduler/ebb/pkg/victims"

// highestPrioritySorter prefers the node whose most important victim matters least.
type highestPrioritySorter struct{}

func (highestPrioritySorter) Name() string { return "MinHighestPriority" }

func (highestPrioritySorter) Cost(pods []*victims.Pod) int64 { return int64(pods[0].Priority) }

func (highestPrioritySorter) bound(p pool) (int64, pool) {
	priority := p.pods[p.shortestPrefix()-1].Priority
	p.pods = p.pods[:p.endOfPriority(priority)]
	return int64(priority), p
}
