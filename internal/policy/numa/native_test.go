package numa_test

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// test/oracle checks these rules against the kubelet, except those for devices.
func TestNative(t *testing.T) {
	podLevel := func(p *v1.Pod) {
		p.Spec.Resources = &v1.ResourceRequirements{Requests: zone.List(), Limits: zone.List()}
	}
	wide := map[int]objects.Resources{0: res("8", "20Gi"), 1: res("4", "20Gi")}
	checkPlacements(t, native, []placementCase{
		{"containers take a zone each", idle(single), guaranteed("6", "4Gi").Container(res("6", "4Gi")), "[0] [1]"},
		{"a pod is one unit", idle(singlePod), guaranteed("6", "4Gi").Container(res("6", "4Gi")), noPod},
		{"a small pod shares a zone", idle(singlePod), guaranteed("3", "4Gi").Container(res("3", "4Gi")), "[0] [0]"},
		{"fractional CPUs are not pinned", idle(single), guaranteed("9500m", "4Gi"), "[0]"},
		{"their memory is", idle(single), guaranteed("500m", "40Gi"), noContainer},
		{"an init container ties the pod to its zone", busy(single), guaranteed("6", "1Gi").Init(res("2", "1Gi")), noContainer},
		{"restricted spans zones", idle(restricted), guaranteed("12", "40Gi"), "[0 1]"},
		{"widths must agree", idle(restricted), guaranteed("12", "4Gi"), noContainer},
		{"a zone with memory of its own joins no set", busy(restricted), guaranteed("12", "40Gi"), noContainer},
		{"a listed set takes no single-zone memory", idle(restricted).listed(guaranteed("12", "40Gi"), wide), guaranteed("1", "1Gi"), noContainer},
		{"nor at pod level", idle(restrictedPod).listed(guaranteed("6", "20Gi").Container(res("6", "20Gi")), wide), guaranteed("1", "1Gi"), noPod},
		{"two listed containers are no set", idle(restricted).listed(guaranteed("8", "20Gi").Container(res("4", "20Gi")), wide), guaranteed("1", "1Gi"), "[1]"},
		{"a sidecar ties nothing", busy(single), guaranteed("6", "1Gi").Sidecar(res("2", "1Gi")), "[1] [0]"},
		{"overhead is not pinned", idle(singlePod), guaranteed("8", "32Gi").Overhead(res("1", "1Gi")), "[0]"},
		{"a pod with pod-level resources is not pinned", idle(single), guaranteed("9", "1Gi").With(podLevel), ""},
		{"a Burstable pod is not pinned", idle(single), guaranteed("9", ""), ""},
		{"annotations play no part", busy(single), exclusive("1", "1Gi"), "[0]"},
		{"memory that no zone lists is not pinned", nodeOf(single, socket(res("8", ""))), guaranteed("1", "1.1Gi"), "[0]"},
		{"a fraction of a byte cannot be pinned", idle(single), guaranteed("1", "1.1Gi"), "split byte"},
		{"an absurd request does not pass for a fraction", idle(restricted), guaranteed("1e30", "1Gi"), noContainer},
	})
}

func TestNativeDevices(t *testing.T) {
	gpus := func(count string) objects.Resources { return objects.Resources{gpu: count} }
	twoEach := socket(with(zone, gpu, "2"), with(zone, gpu, "2"))
	onlyOnLast := socket(zone, with(zone, gpu, "2"))
	pod := func(count string) *objects.PodBuilder { return objects.Pod("p").Container(gpus(count)) }
	checkPlacements(t, native, []placementCase{
		{"any pod's devices are aligned", nodeOf(single, twoEach).unlisted(pod("1")), pod("2"), "[1]"},
		{"single-numa-node refuses two zones", nodeOf(single, twoEach), pod("3"), noContainer},
		{"restricted allows the fewest", nodeOf(restricted, twoEach), pod("3"), "[0 1]"},
		{"but no more", nodeOf(restricted, twoEach).allocation(0, "x", gpus("1")).allocation(1, "x", gpus("1")), pod("2"), noContainer},
		{"an init container's are used again", nodeOf(single, onlyOnLast), pod("2").Init(gpus("2")), "[1] [1]"},
		{"an init container's tie the pod", nodeOf(single, twoEach).unlisted(pod("1")), pod("2").Init(gpus("1")), noContainer},
		{"CPUs follow the device", nodeOf(single, onlyOnLast), objects.Pod("p").Container(with(res("1", "1Gi"), gpu, "1")), "[1]"},
		{"even a request for none", nodeOf(single, onlyOnLast), objects.Pod("p").Container(with(res("1", "1Gi"), gpu, "0")), "[1]"},
		{"unless no zone has any", nodeOf(single, socket(with(zone, gpu, "0"))), objects.Pod("p").Container(with(res("1", "1Gi"), gpu, "0")), "[0]"},
		{"which is too few for one", nodeOf(single, socket(with(zone, gpu, "0"))), pod("1"), noContainer},
	})
}

func TestInitContainersHoldMoreThanIsListed(t *testing.T) {
	holds := map[int]objects.Resources{0: res("2", "2Gi")}
	resident := func() *objects.PodBuilder { return guaranteed("2", "2Gi").Init(res("6", "30Gi")) }
	initialized := func(p *v1.Pod) {
		p.Status.Conditions = []v1.PodCondition{{Type: v1.PodInitialized, Status: v1.ConditionTrue}}
	}
	checkPlacements(t, native, []placementCase{
		{"CPUs for good", idle(single).listed(resident().With(initialized), holds), guaranteed("3", "1Gi"), "[1]"},
		{"memory while they run", idle(single).listed(resident(), holds), guaranteed("2", "3Gi"), "[1]"},
		{"and no longer", idle(single).listed(resident().With(initialized), holds), guaranteed("2", "30Gi"), "[0]"},
		{"a report that has it all counts once", idle(single).listed(resident(), map[int]objects.Resources{0: res("6", "30Gi")}), guaranteed("2", "2Gi"), "[0]"},
	})
}

func TestPinnedMilliCPU(t *testing.T) {
	for name, tc := range map[string]struct {
		pod  *objects.PodBuilder
		want int64
	}{
		"whole CPUs only":             {guaranteed("5", "1Gi").Container(res("600m", "1Gi")), 5000},
		"Burstable":                   {guaranteed("5", ""), 0},
		"sidecars add up":             {guaranteed("1", "1Gi").Sidecar(res("2", "1Gi")), 3000},
		"an init after a sidecar":     {guaranteed("1", "1Gi").Sidecar(res("2", "1Gi")).Init(res("4", "1Gi")), 6000},
		"an init before a sidecar":    {guaranteed("1", "1Gi").Init(res("4", "1Gi")).Sidecar(res("2", "1Gi")), 4000},
		"overhead runs on shared CPU": {guaranteed("1", "1Gi").Overhead(res("1", "")), 1000},
	} {
		if got := numa.PinnedMilliCPU(tc.pod.Obj()); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}

func BenchmarkHundredContainersOnSixteenZones(b *testing.B) {
	node := nodeOf(restricted, slices.Repeat(socket(zone), 16)).under(b, native)
	builder := guaranteed("20", "80Gi")
	for range 99 {
		builder.Container(res("1", "1Gi"))
	}
	pod := native.NewPod(builder.Obj())
	for b.Loop() {
		if node.Admit(pod) != numa.Fits {
			b.Fatal("the pod does not fit")
		}
	}
}
