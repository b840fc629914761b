package numa_test

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// FuzzReport takes any report and memory enhancement all the way to a verdict and a score.
func FuzzReport(f *testing.F) {
	wide := twoSockets(restricted).listed(guaranteed("12", "40Gi"), map[int]objects.Resources{0: res("8", "20Gi"), 1: res("4", "20Gi")})
	most := nodeOf(single, slices.Repeat(socket(res("8", "")), report.MaxZones))
	for _, n := range []*node{busy(single), busy(singlePod), busy(restrictedPod), twoSockets(numeric).using(1), wide, most} {
		status, err := json.Marshal(n.report.Obj().Status)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(status, `{"numa_binding":"true","numa_exclusive":"true"}`, uint32(3000))
		f.Add(status, `{"numa_binding":"true"}`, uint32(12000))
	}
	f.Fuzz(func(t *testing.T, text []byte, enhancement string, milliCPU uint32) {
		var status map[string]any
		if json.Unmarshal(text, &status) != nil {
			t.Skip("the API server stores only JSON")
		}
		report := &report.Parse(&unstructured.Unstructured{Object: map[string]any{"status": status}}).Topology
		pod := guaranteed("1", "40Gi").Init(res("2", "1Gi")).Level(qos.Dedicated).Annotation(string(qos.MemoryEnhancement), enhancement).Obj()
		pod.Spec.Containers[0].Resources.Requests[v1.ResourceCPU] = *resource.NewMilliQuantity(int64(milliCPU), resource.DecimalSI)
		pod.Spec.Containers[0].Resources.Limits = pod.Spec.Containers[0].Resources.Requests

		for _, rules := range []*numa.Rules{dynamic, native} {
			if checks, _ := rules.Checks(report); !checks {
				continue
			}
			node, p := rules.NewNode(report, append([]*v1.Pod{pod}, wide.pods...)), rules.NewPod(pod)
			if fits := node.Admit(p) == numa.Fits; fits != (node.Placement(p) != nil) {
				t.Errorf("fits: %t, but the placement is %v", fits, node.Placement(p))
			}
			for id, free := range node.Free() {
				for name, amount := range free {
					if amount.Sign() < 0 {
						t.Errorf("zone %d has %s of %s", id, &amount, name)
					}
				}
			}
			for _, strategy := range []numa.Strategy{numa.LeastAllocated, numa.MostAllocated, numa.BalancedAllocation} {
				if score := (&numa.Scorer{Strategy: strategy}).Score(node, p); score < 0 || score > numa.MaxScore {
					t.Errorf("strategy %d scores %d", strategy, score)
				}
			}
		}
	})
}
