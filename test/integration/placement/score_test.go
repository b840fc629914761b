package placement

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/pkg/plugins/balanced"
	"github.com/ebb-scheduler/ebb/pkg/plugins/fit"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

// Each case has a profile and a node of its own, in one scheduler.
func TestScores(t *testing.T) {
	weights := func(cpuName, memoryName v1.ResourceName, cpu, memory int) string {
		return fmt.Sprintf("reclaimedResources: [{name: %s, weight: %d}, {name: %s, weight: %d}]", cpuName, cpu, memoryName, memory)
	}
	shape := func(points string) string {
		return "type: RequestedToCapacityRatio, requestedToCapacityRatio: {shape: [" + points + "]}"
	}
	cases := []struct {
		name, strategy string
		pod            *objects.PodBuilder
		offer          objects.Resources // if not a busy node's
		fit, balanced  int64
	}{
		{name: "p11-p15-least-allocated", fit: 62, balanced: 87},
		{name: "p11-legacy-names", strategy: weights(resources.LegacyReclaimedMilliCPU, resources.LegacyReclaimedMemory, 1, 1), fit: 62, balanced: 87},
		{name: "p12-most-allocated", strategy: "type: MostAllocated", fit: 37, balanced: 87},
		{name: "p12-weighted", strategy: "type: MostAllocated, " + weights(resources.ReclaimedMilliCPU, resources.ReclaimedMemory, 3, 1), fit: 43, balanced: 87},
		{name: "p13-rising-shape", strategy: shape("{utilization: 0, score: 0}, {utilization: 100, score: 10}"), fit: 38, balanced: 87},
		{name: "p14-falling-shape", strategy: shape("{utilization: 0, score: 10}, {utilization: 30, score: 0}"), fit: 17, balanced: 87},
		{name: "p16-no-requests", pod: objects.Pod("").Level(qos.Reclaimed).Container(nil).Container(nil), fit: 73, balanced: 95},
		{name: "p17-no-memory-lent", pod: objects.ReclaimedPod("", "2000", ""), offer: objects.Lent("10000", "0"), fit: 50, balanced: 100},
		{name: "p18-online", pod: objects.OnlinePod("", "2", "4Gi"), fit: 71, balanced: 90},
	}

	e := testenv.New(t)
	var config strings.Builder
	config.WriteString("apiVersion: kubescheduler.config.k8s.io/v1beta3\nkind: KubeSchedulerConfiguration\nprofiles:")
	for _, tc := range cases {
		fmt.Fprintf(&config, `
- schedulerName: %s
  plugins:
    multiPoint: {enabled: [{name: %s}, {name: %s}]}
  pluginConfig:
  - {name: %[2]s, args: {scoringStrategy: {%[4]s}}}`, tc.name, fit.Name, balanced.Name, tc.strategy)

		addBusyNode(e, tc.name)
		if tc.offer != nil {
			e.Lend(tc.name, tc.offer)
		}
	}
	// A lone feasible node is not scored.
	e.AddNode("spare", objects.Native("64", "64Gi"))
	e.Lend("spare", objects.Lent("64k", "64Gi"))
	s := e.Scheduler(config.String(), testenv.LogScores)

	for _, tc := range cases {
		pod := e.AddPod(cmp.Or(tc.pod, smallBatchPod("")).Named(tc.name).Scheduler(tc.name).OnlyOn(tc.name, "spare"))
		gotFit, gotBalanced := e.Score(s, pod, fit.Name, tc.name), e.Score(s, pod, balanced.Name, tc.name)
		if gotFit != tc.fit || gotBalanced != tc.balanced {
			t.Errorf("%s: Fit %d, Balanced %d; want %d and %d", tc.name, gotFit, gotBalanced, tc.fit, tc.balanced)
		}
	}
}
