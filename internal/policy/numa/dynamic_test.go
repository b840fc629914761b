package numa_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestDynamicSingleZone(t *testing.T) {
	const main = "kubernetes.io/main-container-name"
	gpus := func() *node { return nodeOf(single, socket(zone, with(zone, gpu, "1"))) }
	needsGPU := func() *objects.PodBuilder {
		return objects.Pod("p").NUMABound().Container(with(res("1", "1Gi"), gpu, "1"))
	}
	checkPlacements(t, dynamic, []placementCase{
		{"takes the lowest zone with room", busy(single), bound("8", "8Gi"), "[1]"},
		{"does not span zones", busy(single), bound("9", "8Gi"), noContainer},
		{"ignores unlisted resources and other containers", busy(single),
			objects.Pod("p").NUMABound().Container(with(res("8", "8Gi"), v1.ResourceEphemeralStorage, "1Gi")).Container(res("9", "1Gi")), "[1]"},
		{"an exclusive pod needs an idle zone", busy(single), exclusive("1", "1Gi"), "[1]"},
		{"an exclusive pod closes its zone", busy(single).unlisted(exclusive("1", "1Gi")), bound("5", "1Gi"), noContainer},
		{"no second idle zone", busy(single).unlisted(exclusive("1", "1Gi")), exclusive("1", "1Gi"), noContainer},
		{"a listed exclusive pod closes its zone", idle(single).listed(exclusive("1", "1Gi"), map[int]objects.Resources{0: res("1", "1Gi")}), bound("1", "1Gi"), "[1]"},
		{"the annotation names the main container", busy(single), bound("1", "1Gi").Container(res("5", "1Gi")).Annotation(main, "c1"), "[1]"},
		{"an unknown main container is the first", busy(single), bound("1", "1Gi").Container(res("5", "1Gi")).Annotation(main, "x"), "[0]"},
		{"an init container is never main", busy(single), bound("1", "1Gi").Init(res("5", "1Gi")).Annotation(main, "c1"), "[0]"},
		{"a zone that omits a listed resource has none", gpus(), needsGPU(), "[1]"},
		{"CPUs of shared pods are not counted", idle(single).listed(guaranteed("8", "32Gi"), map[int]objects.Resources{0: zone}), bound("8", "1Gi"), "[0]"},
		{"devices of shared pods are counted", gpus().listed(guaranteed("1", "1Gi"), map[int]objects.Resources{1: {gpu: "1"}}), needsGPU(), noContainer},
		{"CPUs of unbound dedicated pods are counted", idle(single).listed(guaranteed("1", "1Gi").Level(qos.Dedicated), map[int]objects.Resources{0: res("1", "")}), bound("8", "1Gi"), "[1]"},
		{"a pod that is not bound is not checked", busy(single), guaranteed("100", "1Gi").Level(qos.Dedicated), ""},
		{"an absurd request does not wrap", idle(single), bound("1e30", "1Gi"), noContainer},
	})
}

func TestDynamicNumeric(t *testing.T) {
	gpus := func() *node { return nodeOf(numeric, socket(with(zone, gpu, "1"), with(zone, gpu, "1"))) }
	needsGPUs := func(count string) *objects.PodBuilder {
		return objects.Pod("p").NUMABound().Container(with(res("1", "1Gi"), gpu, count))
	}
	checkPlacements(t, dynamic, []placementCase{
		{"an exclusive pod takes an idle socket", twoSockets(numeric).using(0), exclusive("12", "16Gi"), "[2 3]"},
		{"it does not straddle sockets", twoSockets(numeric).using(0).using(3), exclusive("12", "16Gi"), noContainer},
		{"other pods get one zone", twoSockets(numeric), bound("12", "16Gi"), noContainer},
		{"a pod wider than a socket may straddle", twoSockets(numeric).using(1), exclusive("20", "16Gi"), "[0 2 3]"},
		{"the widest resource decides", twoSockets(numeric), exclusive("1", "40Gi"), "[0 1]"},
		{"wider than the node", twoSockets(numeric), exclusive("33", "1Gi"), noContainer},
		{"width is measured on the largest zones", nodeOf(numeric, socket(res("4", "32Gi"), res("4", "32Gi"), zone)).using(2), exclusive("8", "1Gi"), noContainer},
		{"a resource that is not aligned may spill", gpus(), needsGPUs("2"), "[0]"},
		{"but must fit the node", gpus().unlisted(needsGPUs("1")), needsGPUs("2"), noContainer},
	})
}
