package topology

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/wakeup"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// The integration tests show that pods wake. These show that they sleep otherwise.

func TestWhichReportsWakeAPod(t *testing.T) {
	pl := &plugin{rules: numa.Rules{Native: true}}
	report := func(cpus string) *report.Report {
		return report.Parse(objects.Zones("n", "SingleNUMANodePodLevel").Socket(objects.Native(cpus, "1Gi")).Unstructured())
	}
	guaranteed, reclaimed := objects.OnlinePod("p", "2", "1Gi"), objects.ReclaimedPod("p", "2k", "1Gi")
	for name, tc := range map[string]struct {
		pod    *objects.PodBuilder
		change reports.Change
		want   bool
	}{
		"other zones":                     {guaranteed, reports.Change{Old: report("1"), New: report("2")}, true},
		"other zones, still too small":    {guaranteed, reports.Change{Old: report("0"), New: report("1")}, false},
		"the same zones":                  {guaranteed, reports.Change{Old: report("2"), New: report("2")}, false},
		"a needed report goes":            {guaranteed, reports.Change{Old: report("1")}, false},
		"zones that list none of a pod's": {reclaimed, reports.Change{Old: report("1"), New: report("2")}, false},
		"a report that is not needed":     {reclaimed, reports.Change{New: report("2")}, false},
	} {
		if got := pl.isSchedulableAfterReportChange(wakeup.ReportEvent{Change: tc.change})(pl.rules.NewPod(tc.pod.Obj())); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestZonesHelpOnlyWithWhatNoPodHolds(t *testing.T) {
	pl := &plugin{rules: numa.Rules{Native: true}}
	report := report.Parse(objects.Zones("n", "SingleNUMANodePodLevel").Socket(objects.Native("8", "8Gi")).Unstructured())
	helps := pl.isSchedulableAfterReportChange(wakeup.ReportEvent{Change: reports.Change{Old: report, New: report}, RemainingPods: []*v1.Pod{objects.OnlinePod("resident", "6", "1Gi").Obj()}})
	for cpus, want := range map[string]bool{"2": true, "3": false} {
		if got := helps(pl.rules.NewPod(objects.OnlinePod("p", cpus, "1Gi").Obj())); got != want {
			t.Errorf("a pod of %s CPUs: got %t", cpus, got)
		}
	}
}

func TestStatusUpdatesWakeNobody(t *testing.T) {
	before := objects.OnlinePod("p", "2", "1Gi").Init(objects.Native("1", "1Gi")).Obj()
	after := before.DeepCopy()
	after.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse}}
	pl := &plugin{rules: numa.Rules{Native: true}}
	if got, err := pl.isSchedulableAfterPodChange(klog.Background(), after, before, after); got != fwk.QueueSkip || err != nil {
		t.Errorf("its own: got %v, %v", got, err)
	}
	if initContainersEnded(before, after) {
		t.Error("another's counts as the end of its init containers")
	}

	events, err := pl.EventsToRegister(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, registered := range events {
		if framework.MatchClusterEvents(registered.Event, framework.EventAssignedPodUpdate) {
			t.Errorf("%s has the queue go through all waiting pods", registered.Event.Label())
		}
	}
}
