package topology

import (
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

// checkWarning binds a pod and expects one Warning with these parts, or none without any.
func checkWarning(e *testenv.Env, builder *objects.PodBuilder, parts ...string) {
	e.T.Helper()
	pod := e.AddPod(builder)
	e.WaitEvent(pod, "Scheduled")
	if len(parts) > 0 {
		e.WaitEvent(pod, report.ReasonNUMANotEnforced, parts...)
	}
	events := e.Events(pod, report.ReasonNUMANotEnforced)
	if len(events) != min(len(parts), 1) || len(events) == 1 && (events[0].Type != v1.EventTypeWarning || events[0].Series != nil) {
		e.T.Errorf("pod %s has the events %v", pod.Name, events)
	}
}

func TestWarningSaysWhatIsNotEnforced(t *testing.T) {
	e := testenv.New(t)
	addNode(e, idle("checked"))
	addNode(e, objects.Zones("unchecked", nodev1alpha1.TopologyPolicyBestEffortPodLevel))
	e.Scheduler(katalystProfile(`{}`))

	const key = string(qos.MemoryEnhancement)
	checkWarning(e, pinned("kept", "1").OnlyOn("checked"))
	checkWarning(e, objects.OnlinePod("plain", "1", "1Gi").OnlyOn("unchecked"))
	checkWarning(e, pinned("policy", "1").NUMAExclusive().OnlyOn("unchecked"), "numa_binding and numa_exclusive not enforced", `"BestEffortPodLevel"`)
	checkWarning(e, pinned("level", "1").Level(qos.Shared), "numa_binding not enforced", "not dedicated_cores")
	checkWarning(e, pinned("unbound", "1").Annotation(key, `{"numa_exclusive": "true"}`), "numa_exclusive not enforced", "without numa_binding")
	checkWarning(e, pinned("unreadable", "1").Level(qos.Shared).Annotation(key, `{"numa_binding": true}`), "numa_binding not enforced", "not a JSON object of strings")
}

// On a node with a nomination, upstream runs the filters on a copy of the cycle's state.
func TestNoFalseWarningForANominatedPod(t *testing.T) {
	e := testenv.New(t)
	addNode(e, idle("n"))
	pod := e.AddPod(pinned("nominated", "1"))
	e.UpdatePodStatus(pod, func(pod *v1.Pod) { pod.Status.NominatedNodeName = "n" })
	e.Scheduler(katalystProfile(`{}`))

	e.WaitEvent(pod, "Scheduled")
	checkWarning(e, pinned("later", "1").Level(qos.Shared), "not dedicated_cores")
	if events := e.Events(pod, report.ReasonNUMANotEnforced); len(events) > 0 {
		t.Errorf("got the events %v", events)
	}
}

func TestWarningUnderNative(t *testing.T) {
	e := testenv.New(t)
	addNode(e, idle("n"))
	e.Scheduler(e.File(nativeConfig), "--qos-enhancement-default-values=numa_exclusive=true")

	checkWarning(e, pinned("bound", "1"), "numa_binding and numa_exclusive not enforced", "native")
	checkWarning(e, objects.OnlinePod("only-by-default", "1", "1Gi"))
}

func TestWarningWithoutThePlugin(t *testing.T) {
	e := testenv.New(t)
	addNode(e, idle("n"))
	e.Scheduler(e.File("manifests/examples/scheduler-config.yaml"))

	checkWarning(e, pinned("bound", "1"), "numa_binding not enforced", "does not filter with NodeResourceTopology")
}
