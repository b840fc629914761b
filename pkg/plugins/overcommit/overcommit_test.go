package overcommit

import (
	"math"
	"testing"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/wakeup"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/plugintest"
)

const (
	cpuRatio      = consts.NodeAnnotationCPUOvercommitRatioKey
	memoryRatio   = consts.NodeAnnotationMemoryOvercommitRatioKey
	realtimeRatio = consts.NodeAnnotationRealtimeCPUOvercommitRatioKey
	original      = originalCPUAnnotation
)

type annotations = map[string]string

func annotatedNode(name string, a annotations) *v1.Node {
	node := objects.Node(name, objects.Native("32", "64Gi"))
	node.Annotations = a
	return node
}

func TestFilter(t *testing.T) {
	pinned, unpinned := objects.CNR("pinned", nil), objects.CNR("unpinned", nil)
	pinned.Annotations = annotations{consts.KCNRAnnotationCPUManager: "static", consts.KCNRAnnotationMemoryManager: "Static"}
	built, err := New(t.Context(), nil, plugintest.Handle(t, pinned, unpinned))
	if err != nil {
		t.Fatal(err)
	}

	guaranteed := func(cpu string) *objects.PodBuilder { return objects.OnlinePod("p", cpu, "1Gi") }
	burstable := func(cpu string) *objects.PodBuilder { return objects.OnlinePod("p", cpu, "") }
	doubled := annotations{cpuRatio: "2", original: "16"}
	realtime := func(ratio string) annotations {
		return annotations{cpuRatio: "2", original: "16", realtimeRatio: ratio}
	}
	unresolvable := func(reason string) *fwk.Status { return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason) }
	short := fwk.NewStatus(fwk.Unschedulable, reasonInsufficient)
	for name, tc := range map[string]struct {
		node        string
		annotations annotations
		pod         *objects.PodBuilder
		want        *fwk.Status
	}{
		"pinned CPUs cost double":         {"pinned", doubled, guaranteed("7"), nil},
		"one more":                        {"pinned", doubled, guaranteed("8"), short},
		"shared CPUs cost what is due":    {"pinned", doubled, burstable("14"), nil},
		"a millicore more":                {"pinned", doubled, burstable("14001m"), short},
		"a lower realtime ratio":          {"pinned", realtime("1.5"), guaranteed("5"), nil},
		"one more at that ratio":          {"pinned", realtime("1.5"), guaranteed("6"), short},
		"the unpinned part counts":        {"pinned", realtime("1.5"), guaranteed("5").Container(objects.Native("600m", "1Gi")), short},
		"pinned memory":                   {"pinned", annotations{memoryRatio: "1.2"}, burstable("100m"), unresolvable("node pinned memoryManager and memoryOvercommit both available")},
		"realtime cannot raise the ratio": {"pinned", realtime("9"), burstable("15"), short},
		"unreadable realtime means 1":     {"unreported", realtime("NaN"), guaranteed("100"), nil},
		"a ratio below 1 is 1":            {"unreported", annotations{cpuRatio: "-3", memoryRatio: "0.5"}, guaranteed("100"), nil},
		"no report":                       {"unreported", doubled, guaranteed("1"), unresolvable(reports.ReasonMissing)},
		"nothing is pinned":               {"unpinned", annotations{cpuRatio: "2", memoryRatio: "2", original: "?"}, guaranteed("100"), nil},
		"no CPU request":                  {"pinned", annotations{cpuRatio: "?"}, objects.Pod("p"), nil},
		"an infinite ratio":               {"unpinned", annotations{cpuRatio: "Inf"}, guaranteed("1"), unresolvable(reasonMalformed)},
		"a negative original":             {"pinned", annotations{cpuRatio: "2", original: "-1"}, guaranteed("1"), unresolvable(reasonMalformed)},
		"the Node stands in for original": {"pinned", annotations{cpuRatio: "2"}, guaranteed("23"), nil},
		"and limits as much":              {"pinned", annotations{cpuRatio: "2"}, guaranteed("24"), short},
		"an absurd request does not wrap": {"pinned", doubled, guaranteed("1e30"), short},
		"nor does an absurd ratio":        {"pinned", annotations{cpuRatio: "1e308", original: "16"}, guaranteed("13"), short},
	} {
		t.Run(name, func(t *testing.T) {
			node := objects.NodeInfo(annotatedNode(tc.node, tc.annotations), guaranteed("4").Obj(), burstable("10").Obj())
			if got := built.(fwk.FilterPlugin).Filter(t.Context(), framework.NewCycleState(), tc.pod.Obj(), node); !got.Equal(tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}

func TestHeartbeatsWakeNobody(t *testing.T) {
	var before, after report.Report
	after.Annotations = annotations{report.HeartbeatAnnotation: "2026-01-01T00:00:00Z"}
	if isSchedulableAfterReportChange(wakeup.ReportEvent{Change: reports.Change{Old: &before, New: &after}}) {
		t.Error("a heartbeat retries waiting pods")
	}
}

func FuzzNodeAnnotations(f *testing.F) {
	f.Add("2", "1.5", "16")
	f.Add("1e308", "NaN", "1e-999999999")
	f.Fuzz(func(t *testing.T, configured, realtime, cpus string) {
		i := inflationOf(annotatedNode("n", annotations{cpuRatio: configured, realtimeRatio: realtime, original: cpus}))
		if !(i.cpuRatio >= 1) || math.IsInf(i.cpuRatio, 0) || i.originalMilliCPU < 0 {
			t.Fatalf("read %+v", i)
		}
		// Whatever the ratio, a node cannot pin twice the CPUs that it has.
		if twice := 2*i.originalMilliCPU + 1000; i.originalMilliCPU < 1<<60 && i.fits(cpuUse{}, cpuUse{twice, twice}) {
			t.Errorf("%+v has room to pin %d millicores", i, twice)
		}
	})
}
