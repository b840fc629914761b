package sample

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

const mi = 1 << 20

func TestPodLimits(t *testing.T) {
	pod := func() *objects.PodBuilder { return objects.ReclaimedPod("p", "1000", "100Mi") }
	with := func(native objects.Resources) objects.Resources {
		native[resources.ReclaimedMilliCPU], native[resources.ReclaimedMemory] = "500", "50Mi"
		return native
	}
	for _, test := range []struct {
		name string
		pod  *objects.PodBuilder
		want resources.Amounts
	}{
		{"containers and sidecars add up", pod().Sidecar(objects.Lent("200", "10Mi")), resources.Amounts{MilliCPU: 1200, Memory: 110 * mi}},
		{"a larger init container decides", pod().Init(objects.Lent("3000", "10Mi")), resources.Amounts{MilliCPU: 3000, Memory: 100 * mi}},
		{"native overhead is added", pod().Overhead(objects.Native("250m", "20Mi")), resources.Amounts{MilliCPU: 1250, Memory: 120 * mi}},
		{"a legacy name counts", pod().Container(objects.Resources{resources.LegacyReclaimedMilliCPU: "500", resources.LegacyReclaimedMemory: "1Mi"}), resources.Amounts{MilliCPU: 1500, Memory: 101 * mi}},
		{"an init container without a limit lifts it", pod().Init(objects.Lent("", "10Mi")), resources.Amounts{Memory: 100 * mi}},
		{"so does a limit of 0, overhead or not", pod().Container(objects.Lent("1", "0")).Overhead(objects.Native("", "20Mi")), resources.Amounts{MilliCPU: 1001}},
		{"a native limit is the kubelet's to enforce", pod().Container(with(objects.Native("1", ""))), resources.Amounts{Memory: 150 * mi}},
		{"a native limit of 0 is none", pod().Container(with(objects.Native("0", "0"))), resources.Amounts{MilliCPU: 1500, Memory: 150 * mi}},
		{"a pod-level limit is the kubelet's too", pod().With(func(p *v1.Pod) {
			p.Spec.Resources = &v1.ResourceRequirements{Limits: objects.Native("", "1Gi").List()}
		}), resources.Amounts{MilliCPU: 1000}},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := podLimits(test.pod.Obj()); got != test.want {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}
