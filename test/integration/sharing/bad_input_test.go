package sharing

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestLentCapacityIsSharedWithoutTheCRD(t *testing.T) {
	w := worldIn(testenv.NewCluster(t, cluster.Options{}))
	w.node("n", 4, 4)
	w.running(4, "n", batch("a", 1))
	w.start()
	w.submit(4, batch("b", 1))
	w.settles("2:2", 2)

	w.Must(w.InstallCRDOf(w.Ctx, sharing.Resource))
	w.quota("b", cores(4), nil)
	w.settles("0:4", 4)
}

func TestAnInvalidQuotaCostsOnlyItsNamespace(t *testing.T) {
	tooMany := objects.Resources{}
	for i := range 65 {
		tooMany[v1.ResourceName(fmt.Sprint("example.com/r", i))] = "1"
	}
	w, _ := filled(t, 4)
	w.start()
	var waiting []*v1.Pod
	for field, least := range map[string]objects.Resources{
		"spec.min[cpu]: Invalid value": {v1.ResourceCPU: "-1"},
		"spec.min[memory]":             {v1.ResourceMemory: "1.2.3"},
		"spec: Too many: 65":           tooMany,
	} {
		w.WaitEvent(w.quota("a", least, nil), "InvalidQuota", field)
		waiting = append(waiting, w.submit(1, online("a", 1))...)
		for _, pod := range waiting {
			w.WaitRejected(pod, "ElasticQuota a is invalid: "+field)
		}
	}
	w.WaitBound(w.submit(1, online("b", 1))[0])
	w.WaitRejected(w.submit(1, batch("b", 1))[0], withinShare)

	w.Must(w.Dynamic.Resource(sharing.Resource).Namespace("a").Delete(w.Ctx, "a", metav1.DeleteOptions{}))
	w.settles("6:2", 1)
}

func TestAQuotaThatBecomesInvalidRaisesNobodysGuarantee(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 8)
	w.quota("a", cores(8), nil)
	w.quota("b", cores(8), nil)
	w.running(6, "n", batch("b", 1))
	w.running(2, "n", batch("c", 1))
	w.start()
	w.waitCores("guarantee", "b", 4)
	invalid := w.quota("a", cores(-8), nil)
	w.WaitEvent(invalid, "InvalidQuota", "must not be negative")
	w.WaitRejected(w.submit(1, batch("b", 1))[0], withinShare)
	w.settles("0:6:2", 0)

	w.scheduler.Stop()
	w.start()
	w.WaitEvent(invalid, "InvalidQuota", "no record of this quota's last valid min")
	w.WaitRejected(w.submit(1, batch("b", 1))[0], withinShare)
	w.settles("0:6:2", 0)

	w.quota("a", cores(0), nil)
	w.settles("0:8:0", 2)
}

func TestGuaranteesOutlastAnInvalidQuotaAndARestart(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 8)
	w.quota("b", cores(18), nil)
	w.running(8, "n", batch("c", 1))
	w.Controller("--elastic-quotas")
	quotas := w.Dynamic.Resource(sharing.Resource).Namespace("a")
	waitRecord := func(generation int64) {
		w.Eventually(func() error {
			stored, err := quotas.Get(w.Ctx, "a", metav1.GetOptions{})
			w.Must(err)
			if got := stored.GetAnnotations()[sharing.RecordAnnotation]; !strings.Contains(got, fmt.Sprintf(`"generation":%d,`, generation)) {
				return fmt.Errorf("generation %d has the record %q", generation, got)
			}
			return nil
		})
	}
	waitRecord(w.quota("a", cores(1), nil).GetGeneration())
	w.quota("a", cores(6), nil) // These edits come faster than the controller writes.
	waitRecord(w.quota("a", cores(-6), nil).GetGeneration())
	// As with kubectl replace, the next one also removes the record.
	replaced, err := quotas.Patch(w.Ctx, "a", types.MergePatchType, []byte(`{"metadata":{"annotations":null},"spec":{"max":{"cpu":"-1"}}}`), metav1.PatchOptions{})
	w.Must(err)
	waitRecord(replaced.GetGeneration())
	w.start()
	w.submit(8, batch("b", 1))
	// b is guaranteed 6 cores, and splits the other 2 with c. It would get 8 if a's min were 0, and 4 if it were unknown.
	w.settles("0:7:1", 7)
}

func TestNoNamespaceLosesPodsInPlaceOfOneWithAnInvalidQuota(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 12)
	w.quota("a", cores(-1), nil)
	w.running(8, "n", batch("a", 1))
	w.running(4, "n", batch("c", 1))
	w.start()
	for _, pod := range w.submit(4, batch("b", 1)) {
		w.WaitRejected(pod, "An invalid ElasticQuota limits preemption")
	}
	w.settles("8:0:4", 0)

	w.quota("a", cores(0), nil)
	w.settles("4:4:4", 4)
}

func TestAQuotaThatBecomesInvalidMakesNoBorrowerPreempt(t *testing.T) {
	w := newWorld(t)
	w.node("n", 16, 0)
	w.quota("a", cpus(2), nil)
	w.quota("b", cpus(2), nil)
	w.running(2, "n", online("b", 1))
	w.start()
	w.settles("0:2", 0)
	urgent := online("b", 1).Priority(10)
	w.WaitEvent(w.quota("a", cpus(-2), nil), "InvalidQuota", "must not be negative")
	w.submit(1, urgent)
	w.settles("0:3", 0)

	w.scheduler.Stop()
	w.start()
	w.WaitRejected(w.submit(1, urgent)[0], "has no unused min of cpu to borrow")
	w.settles("0:3", 0)

	w.quota("a", cpus(2), nil)
	w.settles("0:4", 0)
}

func TestTheOldestQuotaOfANamespaceApplies(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 8)
	w.quota("a", nil, objects.Resources{resources.LegacyReclaimedMilliCPU: "2k"})
	second := objects.ElasticQuota("a", nil, cores(3))
	second.SetName("second")
	w.start()
	w.WaitEvent(w.apply(second), "QuotaIgnored", "applies, which is a")
	w.submit(4, batch("a", 1))
	w.settles("2", 0)

	w.Must(w.Dynamic.Resource(sharing.Resource).Namespace("a").Delete(w.Ctx, "a", metav1.DeleteOptions{}))
	w.settles("3", 0)
}

func TestALoweredQuotaEvictsNobody(t *testing.T) {
	w, _ := filled(t, 4)
	w.quota("a", cores(4), nil)
	w.start()
	w.quota("a", cores(3), cores(1))
	w.waitCores("guarantee", "a", 1) // A min above the max is read as that.
	w.WaitRejected(w.submit(1, batch("a", 1))[0], "would exceed its max of "+string(resources.ReclaimedMilliCPU))
	w.settles("4", 0)
}
