package preempt

import "github.com/ebb-scheduler/ebb/pkg/victims"

// countSorter prefers the node with the fewest victims.
type countSorter struct{}

func (countSorter) Name() string { return "LeastVictims" }

func (countSorter) Cost(pods []*victims.Pod) int64 { return int64(len(pods)) }

func (countSorter) bound(p pool) (int64, pool) { return int64(p.fewest()), p }
