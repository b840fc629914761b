package numa_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestScore(t *testing.T) {
	least, most, balanced := numa.Scorer{}, numa.Scorer{Strategy: numa.MostAllocated}, numa.Scorer{Strategy: numa.BalancedAllocation}
	weighted := func(cpu int64) numa.Scorer {
		return numa.Scorer{Weights: map[v1.ResourceName]int64{v1.ResourceCPU: cpu}}
	}
	gpus := nodeOf(single, socket(with(zone, gpu, "1")))
	needsGPU := objects.Pod("p").NUMABound().Container(with(res("4", "16Gi"), gpu, "1"))
	for _, tc := range []struct {
		name   string
		rules  *numa.Rules
		scorer numa.Scorer
		node   *node
		pod    *objects.PodBuilder
		want   int64
	}{
		{"sets of two zones", dynamic, most, twoSockets(numeric).using(0), exclusive("12", "16Gi"), 25},
		{"least", dynamic, least, busy(single), bound("2", "4Gi"), 66},
		{"most", dynamic, most, busy(single), bound("2", "4Gi"), 18},
		{"balanced", dynamic, balanced, busy(single), bound("2", "4Gi"), 94},
		{"weighted", dynamic, weighted(3), busy(single), bound("2", "4Gi"), 58},
		{"a zone that is short still counts", dynamic, least, busy(single), bound("6", "4Gi"), 41},
		{"a zone that scores 0 does not", dynamic, balanced, busy(single), bound("6", "4Gi"), 80},
		{"CPUs are rounded up", dynamic, least, busy(single), bound("1500m", "4Gi"), 66},
		{"the mean of containers with requests", dynamic, least, idle(single), bound("4", "8Gi").Container(res("1", "1Gi")).Init(nil), 76},
		{"the pod as one unit", native, least, idle(singlePod), guaranteed("3", "4Gi").Container(res("3", "4Gi")).Overhead(zone), 50},
		{"a weight below 1 is 1", dynamic, weighted(-5), busy(single), bound("2", "4Gi"), 66},
		{"a huge weight does not wrap", dynamic, weighted(1 << 62), busy(single), bound("2", "4Gi"), 50},
		{"short is judged before rounding", dynamic, most, nodeOf(single, socket(res("1200m", ""))), bound("1500m", ""), 0},
		{"one resource is in balance", dynamic, balanced, idle(single), bound("2", ""), 100},
		{"nothing to score", dynamic, least, idle(single), bound("", ""), 0},
		{"an exclusive pod sees a used zone as full", dynamic, least, busy(single), exclusive("2", "4Gi"), 81},
		{"dynamic scores aligned resources", dynamic, least, gpus, needsGPU, 50},
		{"native scores all that are listed", native, least, gpus, needsGPU, 33},
		{"restricted", native, least, idle(restricted), guaranteed("1", "1Gi"), 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := tc.scorer.Score(tc.node.under(t, tc.rules), tc.rules.NewPod(tc.pod.Obj())); got != tc.want {
				t.Errorf("got %d, want %d", got, tc.want)
			}
		})
	}
}
