package fit

import (
	"testing"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
	"github.com/ebb-scheduler/ebb/internal/scheduler/wakeup"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// The integration tests show that the right changes retry a pod. These show that others do not.
func TestChangesThatCannotHelpRetryNothing(t *testing.T) {
	offer := func(milliCPU, memory int64) *report.Report {
		return &report.Report{Offer: resources.Amounts{MilliCPU: milliCPU, Memory: memory}}
	}
	tainted := offer(0, 0)
	tainted.Taints = []nodev1alpha1.Taint{objects.Taint("t", v1.TaintEffectNoSchedule, "")}
	closed := offer(0, 0)
	closed.Taints = []nodev1alpha1.Taint{objects.Taint("t", v1.TaintEffectNoSchedule, qos.Reclaimed)}
	batch, online := objects.ReclaimedPod("p", "2000", ""), objects.OnlinePod("p", "1", "")

	for name, tc := range map[string]struct {
		pod      *objects.PodBuilder
		old, new *report.Report
		want     bool
	}{
		"more of what it asks for":         {batch, offer(2000, 0), offer(2001, 0), true},
		"the same offer again":             {batch, offer(3000, 0), offer(3000, 0), false},
		"a smaller offer":                  {batch, offer(3000, 0), offer(2500, 0), false},
		"more of something else":           {batch, offer(3000, 0), offer(3000, 9), false},
		"more, but still too little":       {batch, offer(100, 0), offer(1999, 0), false},
		"a deleted report":                 {batch, tainted, nil, false},
		"an online pod and a larger offer": {online, offer(0, 0), offer(9000, 9), false},
		"an online pod and a new report":   {online, nil, offer(9000, 9), false},
		"an online pod and a lifted taint": {online, tainted, offer(0, 0), true},
		"a new taint":                      {batch, offer(0, 0), tainted, false},
		"its own level's taint is lifted":  {batch, closed, offer(0, 0), true},
		"another level's taint is lifted":  {online, closed, offer(0, 0), false},
		"its node has changed":             {batch, closed, closed, true},
		"an invalid level":                 {objects.Pod("p").Level("x"), tainted, offer(0, 0), false},
	} {
		requests := usage.RequestsOf(tc.pod.Obj(), qos.Classifier{})
		if got := isSchedulableAfterReportChange(wakeup.ReportEvent{Change: reports.Change{Old: tc.old, New: tc.new}, Now: time.Now()})(&requests); got != tc.want {
			t.Errorf("%s: retried = %t, want %t", name, got, tc.want)
		}
	}
}

func TestAnOfferHelpsOnlyWithWhatIsNotBorrowed(t *testing.T) {
	requests := usage.RequestsOf(objects.ReclaimedPod("p", "2000", "").Obj(), qos.Classifier{})
	// Memory is overdrawn, but the pod asks for none.
	remaining := []*v1.Pod{objects.ReclaimedPod("a", "1000", "1Gi").Obj(), objects.ReclaimedPod("b", "500", "").Obj(), objects.OnlinePod("c", "9", "").Obj()}
	for milliCPU, want := range map[int64]bool{3499: false, 3500: true} {
		change := reports.Change{Old: &report.Report{}, New: &report.Report{Offer: resources.Amounts{MilliCPU: milliCPU}}}
		if got := isSchedulableAfterReportChange(wakeup.ReportEvent{Change: change, RemainingPods: remaining})(&requests); got != want {
			t.Errorf("an offer of %d: retried = %t, want %t", milliCPU, got, want)
		}
	}
}

func TestPodHints(t *testing.T) {
	batch := func() *objects.PodBuilder { return objects.ReclaimedPod("p", "2000", "1Gi") }
	rejected := func(p *v1.Pod) { p.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled}} }
	ownChange := (&plugin{}).isSchedulableAfterPodChange
	for name, tc := range map[string]struct {
		hint     fwk.QueueingHintFn
		old, new any
		want     fwk.QueueingHint
	}{
		"a borrower goes":             {isSchedulableAfterAssignedPodChange, batch().Obj(), nil, fwk.Queue},
		"a borrower shrinks":          {isSchedulableAfterAssignedPodChange, batch().Obj(), objects.ReclaimedPod("p", "2000", "1Mi").Obj(), fwk.Queue},
		"an online pod goes":          {isSchedulableAfterAssignedPodChange, objects.OnlinePod("p", "1", "1Gi").Obj(), nil, fwk.QueueSkip},
		"its level changes":           {ownChange, batch().Obj(), batch().Level(qos.Shared).Obj(), fwk.Queue},
		"it gains a toleration":       {ownChange, batch().Obj(), batch().Tolerating("t").Obj(), fwk.Queue},
		"the scheduler marks it":      {ownChange, batch().Obj(), batch().With(rejected).Obj(), fwk.QueueSkip},
		"another annotation is added": {ownChange, batch().Obj(), batch().Annotation("a", "b").Obj(), fwk.QueueSkip},
	} {
		if got, err := tc.hint(klog.Background(), batch().Obj(), tc.old, tc.new); got != tc.want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, tc.want)
		}
	}
}
