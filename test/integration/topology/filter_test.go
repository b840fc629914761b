package topology

import (
	"strings"
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestRoomSplitOverZonesIsNoRoom(t *testing.T) {
	underBothPolicies(t, func(e *testenv.Env, config string) {
		first, second := e.AddPod(pinned("first", "5").On("n")), e.AddPod(pinned("second", "5").On("n"))
		addNode(e, idle("n").Listing(0, first, res("5", "1Gi")).Listing(1, second, res("5", "1Gi")))
		e.Scheduler(config)

		pod := e.AddPod(pinned("four", "4"))
		e.WaitEvent(pod, "FailedScheduling", unaligned)
		e.WaitRejected(pod, unaligned)

		// The report still lists the pod that has finished.
		e.UpdatePodStatus(second, func(p *v1.Pod) { p.Status.Phase = v1.PodSucceeded })
		e.WaitBound(pod)
	})
}

func TestUnlistedPodsHoldTheirZones(t *testing.T) {
	underBothPolicies(t, func(e *testenv.Env, config string) {
		addNode(e, idle("n"))
		// All three are queued at once, so the third is judged while the others are only assumed.
		a, b, c := e.AddPod(pinned("a", "5").Priority(3)), e.AddPod(pinned("b", "5").Priority(2)), e.AddPod(pinned("c", "5").Priority(1))
		scheduler := e.Scheduler(config)
		e.WaitBound(a)
		e.WaitBound(b)
		e.WaitRejected(c, unaligned)

		scheduler.Kill()
		e.DeletePod(c)
		c = e.AddPod(pinned("c-again", "5"))
		e.Scheduler(config)
		e.WaitRejected(c, unaligned)

		e.DeletePod(a)
		e.WaitBound(c)
	})
}

func TestListedPodsCountOnce(t *testing.T) {
	underBothPolicies(t, func(e *testenv.Env, config string) {
		addNode(e, idle("n"))
		e.Scheduler(config)
		a, b := e.AddPod(pinned("a", "5")), e.AddPod(pinned("b", "5"))
		e.WaitBound(a)
		e.WaitBound(b)

		// Only the new report has room for this pod, so its binding shows that the report has arrived.
		probe := e.AddPod(pinned("probe", "9"))
		e.WaitRejected(probe, unaligned)
		putReport(e, idle("n").Socket(res("9", "32Gi")).Listing(1, a, res("5", "1Gi")).Listing(0, b, res("5", "1Gi")))
		e.WaitBound(probe)

		e.WaitRejected(e.AddPod(pinned("four", "4")), unaligned)
		e.WaitBound(e.AddPod(pinned("three", "3")))
		e.WaitBound(e.AddPod(pinned("three-more", "3")))
		e.WaitRejected(e.AddPod(pinned("one", "1")), unaligned)
	})
}

func TestNativeAlignsEveryContainer(t *testing.T) {
	e := testenv.New(t)
	addNode(e, objects.Zones("uneven", single).Socket(res("3", "32Gi"), res("1", "32Gi")))
	addNode(e, objects.Zones("pod-level", nodev1alpha1.TopologyPolicySingleNUMANodePodLevel).Socket(zone, zone))
	e.Scheduler(e.File(nativeConfig))

	e.WaitRejected(e.AddPod(objects.OnlinePod("two-twos", "2", "1Gi").Container(res("2", "1Gi")).OnlyOn("uneven")), unaligned)
	e.WaitBound(e.AddPod(objects.OnlinePod("three-and-one", "3", "1Gi").Container(res("1", "1Gi")).OnlyOn("uneven")))
	e.WaitRejected(e.AddPod(objects.OnlinePod("t9", "6", "4Gi").Container(res("6", "4Gi")).OnlyOn("pod-level")), "cannot align pod")
	e.WaitRejected(e.AddPod(objects.OnlinePod("split-byte", "1", "1.1Gi")), "not a whole number of bytes", unresolvable)
	e.WaitBound(e.AddPod(objects.OnlinePod("whole-bytes", "1", "1.5Gi")))
}

func TestResourcesThatNoZoneListsAreIgnored(t *testing.T) {
	underBothPolicies(t, func(e *testenv.Env, config string) {
		addNode(e, idle("n"))
		e.Scheduler(config)
		e.WaitBound(e.AddPod(objects.Pod("scratch").NUMABound().Container(objects.Resources{"cpu": "4", "memory": "1Gi", "ephemeral-storage": "1Gi"})))
	})
}

func TestPodsWaitForANodeAndThenItsZones(t *testing.T) {
	underBothPolicies(t, func(e *testenv.Env, config string) {
		e.Scheduler(config)
		fits, tooLarge := e.AddPod(pinned("fits", "8")), e.AddPod(pinned("too-large", "9"))
		e.WaitRejected(fits)
		e.WaitRejected(tooLarge)

		e.AddNode("n", roomy)
		e.WaitRejected(fits, noCNR, unresolvable)
		e.WaitBound(e.AddPod(objects.OnlinePod("burstable", "1", "")))

		putReport(e, idle("n"))
		e.WaitBound(fits)
		e.WaitRejected(tooLarge, unaligned)

		// The other way round: zones first, and then their node.
		putReport(e, objects.Zones("large", single).Socket(res("16", "32Gi")))
		e.AddNode("large", roomy)
		e.WaitBound(tooLarge)
	})
}

func TestPreemptionFreesZones(t *testing.T) {
	underBothPolicies(t, func(e *testenv.Env, config string) {
		kept, victim := e.AddPod(pinned("kept", "5").Priority(5).On("n")), e.AddPod(pinned("victim", "5").Priority(1).On("n"))
		addNode(e, idle("n").Listing(0, kept, res("5", "1Gi")).Listing(1, victim, res("5", "1Gi")))
		e.Scheduler(config)

		urgent := e.AddPod(pinned("urgent", "8").Priority(10))
		e.WaitEvent(victim, "Preempted")
		e.DeletePod(victim)
		e.WaitBound(urgent)
		if e.Current(kept).DeletionTimestamp != nil {
			e.T.Error("both zones were emptied for a pod that needs one")
		}
	})
}

func TestInitContainersGiveTheirMemoryBack(t *testing.T) {
	e := testenv.New(t)
	loader := e.AddPod(objects.OnlinePod("loader", "1", "1Gi").Init(res("1", "30Gi")).On("n"))
	addNode(e, objects.Zones("n", single).Socket(zone).Listing(0, loader, res("1", "1Gi")))
	e.Scheduler(e.File(nativeConfig))

	pod := e.AddPod(objects.OnlinePod("next", "1", "8Gi"))
	e.WaitRejected(pod, unaligned)
	e.UpdatePodStatus(loader, func(p *v1.Pod) {
		p.Status.Conditions = []v1.PodCondition{{Type: v1.PodInitialized, Status: v1.ConditionTrue}}
	})
	e.WaitBound(pod)
}

func TestAReportThatTheAgentHasOnlyCreatedIsNone(t *testing.T) {
	e := testenv.New(t)
	e.AddNode("n", roomy)
	e.Must(e.Apply(e.Ctx, `
apiVersion: node.katalyst.kubewharf.io/v1alpha1
kind: CustomNodeResource
metadata: {name: "n", annotations: {ebb.sh/heartbeat: "2026-01-01T00:00:00Z"}}`))
	e.Scheduler(e.File(nativeConfig))

	pod := e.AddPod(objects.OnlinePod("pinned", "4", "1Gi"))
	e.WaitRejected(pod, noCNR)
	putReport(e, idle("n"))
	e.WaitBound(pod)
}

func TestUnreportedNodesCanBeAllowed(t *testing.T) {
	e := testenv.New(t)
	addNode(e, idle("n"))
	e.Scheduler(strings.Replace(e.File(nativeConfig), "allowUnreportedNodes: false", "allowUnreportedNodes: true", 1))

	pod := e.AddPod(objects.OnlinePod("nine", "9", "1Gi"))
	e.WaitRejected(pod, unaligned)
	e.DeleteCNR("n")
	e.WaitBound(pod)
}

func TestMalformedZonesCostThatNodeOnly(t *testing.T) {
	underBothPolicies(t, func(e *testenv.Env, config string) {
		addNode(e, idle("sound"))
		addNode(e, idle("damaged").With(1, func(z *nodev1alpha1.TopologyZone) { z.Name = "one" }))
		scheduler := e.Scheduler(config)

		pod := e.AddPod(pinned("on-damaged", "1").OnlyOn("damaged"))
		e.WaitRejected(pod, malformed, unresolvable)
		e.WaitLog(scheduler, "damaged", "status.topologyZone[0].children[1].name")
		e.WaitBound(e.AddPod(objects.OnlinePod("unchecked", "1", "").OnlyOn("damaged")))
		e.WaitBound(e.AddPod(pinned("on-sound", "1").OnlyOn("sound")))

		putReport(e, idle("damaged"))
		e.WaitBound(pod)
	})
}

func TestUnreadableEnhancementCostsThatPodOnly(t *testing.T) {
	e := testenv.New(t)
	addNode(e, idle("n"))
	e.Scheduler(e.File(dynamicConfig))

	const key = string(qos.MemoryEnhancement)
	pod := e.AddPod(pinned("unquoted", "1").Annotation(key, `{"numa_binding": true}`))
	e.WaitRejected(pod, "pod has an invalid memory enhancement", key, unresolvable)
	e.WaitBound(e.AddPod(objects.OnlinePod("shared", "1", "1Gi").Annotation(key, "{")))

	e.UpdatePod(pod, func(p *v1.Pod) { p.Annotations[key] = `{"numa_binding": "true"}` })
	e.WaitBound(pod)
}

func TestEnhancementFlagsApply(t *testing.T) {
	e := testenv.New(t)
	addNode(e, objects.Zones("n", single).Socket(zone))
	e.Scheduler(e.File(dynamicConfig),
		"--pod-annotation-qos-enhancements="+string(qos.MemoryEnhancement)+"=example.com/memory",
		"--qos-enhancement-default-values=numa_exclusive=true")

	e.WaitBound(e.AddPod(objects.OnlinePod("aliased", "1", "1Gi").Level(qos.Dedicated).Annotation("example.com/memory", `{"numa_binding": "true"}`)))
	e.WaitRejected(e.AddPod(pinned("second", "1")), unaligned)
}

func TestExamplePods(t *testing.T) {
	underBothPolicies(t, func(e *testenv.Env, config string) {
		addNode(e, idle("n"))
		e.Scheduler(config)
		for file, name := range map[string]string{"guaranteed-pod.yaml": "cache", "dedicated-pod.yaml": "dedicated-cache"} {
			e.Must(e.Apply(e.Ctx, e.File(examples+file)))
			e.WaitBound(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}})
		}
	})
}
