package resources_test

import (
	"math"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"pgregory.net/rapid"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestRequest(t *testing.T) {
	cpu := func(milli string) objects.Resources { return objects.Lent(milli, "") }
	legacy := objects.Resources{resources.LegacyReclaimedMilliCPU: "40"}
	for name, tc := range map[string]struct {
		pod            *objects.PodBuilder
		plain, nonZero int64
	}{
		"an init container and overhead":    {objects.Pod("p").Container(cpu("500")).Container(cpu("700")).Init(cpu("1500")).Overhead(cpu("100")), 1600, 1600},
		"a sidecar before an init":          {objects.Pod("p").Sidecar(cpu("300")).Init(cpu("1000")).Container(cpu("500")), 1300, 1300},
		"a sidecar after an init":           {objects.Pod("p").Init(cpu("1000")).Sidecar(cpu("300")).Container(cpu("500")), 1000, 1000},
		"both names add up":                 {objects.Pod("p").Container(cpu("2k")).Container(legacy), 2040, 2040},
		"omitted is a default, zero is not": {objects.Pod("p").Container(nil).Container(cpu("0")).Sidecar(nil), 0, 200},
		"huge sums saturate":                {objects.Pod("p").Container(cpu("7Ei")).Container(cpu("7Ei")).Container(cpu("7Ei")), math.MaxInt64, math.MaxInt64},
		"a huge quantity saturates":         {objects.Pod("p").Container(cpu("1e30")), math.MaxInt64, math.MaxInt64},
	} {
		t.Run(name, func(t *testing.T) {
			pod := tc.pod.Obj()
			if plain, nonZero := resources.ReclaimedRequests(pod).MilliCPU, resources.NonZeroReclaimedRequests(pod).MilliCPU; plain != tc.plain || nonZero != tc.nonZero {
				t.Errorf("got %d, nonZero %d; want %d, nonZero %d", plain, nonZero, tc.plain, tc.nonZero)
			}
		})
	}
}

func TestRequestAgreesWithUpstream(t *testing.T) {
	quantity := rapid.SampledFrom([]string{"", "0", "1", "300", "2k", "1Gi"})
	res := rapid.Custom(func(t *rapid.T) objects.Resources {
		return objects.Lent(quantity.Draw(t, "cpu"), quantity.Draw(t, "memory"))
	})
	rapid.Check(t, func(t *rapid.T) {
		b := objects.Pod("p").Overhead(res.Draw(t, "overhead"))
		add := []func(objects.Resources) *objects.PodBuilder{b.Container, b.Init, b.Sidecar}
		for _, kind := range rapid.SliceOfN(rapid.IntRange(0, len(add)-1), 0, 6).Draw(t, "kinds") {
			add[kind](res.Draw(t, "requests"))
		}
		pod := b.Obj()

		upstream := func(padding v1.ResourceList) resources.Amounts {
			list := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{NonMissingContainerRequests: padding})
			cpu, memory := list[resources.ReclaimedMilliCPU], list[resources.ReclaimedMemory]
			return resources.Amounts{MilliCPU: cpu.Value(), Memory: memory.Value()}
		}
		if got, want := resources.ReclaimedRequests(pod), upstream(nil); got != want {
			t.Errorf("Request = %v, upstream has %v", got, want)
		}
		if got, want := resources.NonZeroReclaimedRequests(pod), upstream(objects.Lent("100", "200Mi").List()); got != want {
			t.Errorf("NonZeroReclaimedRequests = %v, upstream has %v", got, want)
		}
	})
}
