package wakeup

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
)

// A rig is a requeuer for a plugin under which a pod needs some of a node's
// millicores, and each pod on the node holds one.
type rig struct {
	*Requeuer[milliCPUs]
	t       *testing.T
	clock   *clocktesting.FakePassiveClock
	retried []string
	view    *reports.View
	notify  func(reports.Change)
	// tested counts the runs of the judge's tests.
	tested int
}

type milliCPUs int64

func (m milliCPUs) Signature() string { return fmt.Sprint(int64(m)) }

func newRig(t *testing.T) *rig {
	r := &rig{t: t, view: &reports.View{}, clock: clocktesting.NewFakePassiveClock(time.Unix(1e9, 0))}
	var err error
	r.Requeuer, err = newRequeuer(r, r, cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{}), func(event ReportEvent) func(milliCPUs) bool {
		free := event.New.Offer.MilliCPU - int64(len(event.RemainingPods))
		if free <= 0 {
			return nil
		}
		return func(needs milliCPUs) bool {
			r.tested++
			return int64(needs) <= free
		}
	})
	r.must(err)
	return r
}

func (r *rig) View() *reports.View                   { return r.view }
func (r *rig) Now() time.Time                        { return r.clock.Now() }
func (r *rig) Subscribe(notify func(reports.Change)) { r.notify = notify }

func (r *rig) set(node string, next *report.Report) {
	change := reports.Change{Old: r.view.Get(node), New: next}
	r.view = r.view.With(node, next)
	r.notify(change)
}

func (r *rig) must(err error) {
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) Activate(_ klog.Logger, pods map[string]*v1.Pod) {
	for _, pod := range pods {
		r.retried = append(r.retried, pod.Name)
	}
}

// put stores a pod. Of two pods, the one whose name sorts first counts as older.
func (r *rig) put(name, node string, priority int32) *v1.Pod {
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)},
		Spec:       v1.PodSpec{NodeName: node, Priority: &priority},
	}
	r.must(r.pods.Add(pod))
	return pod
}

// refuse has each pod go through a cycle in which it needs one millicore.
func (r *rig) refuse(names ...string) {
	for _, name := range names {
		r.Watch(r.put(name, "", 0), 1)
	}
}

func (r *rig) bind(node string, names ...string) {
	for _, name := range names {
		r.put(name, node, 0)
	}
}

func (r *rig) offer(node string, milliCPU int64) {
	r.set(node, &report.Report{ObjectMeta: metav1.ObjectMeta{Name: node}, Offer: resources.Amounts{MilliCPU: milliCPU}})
}

// tick lets a period pass, and returns the names of the pods that were retried.
func (r *rig) tick() []string {
	r.clock.SetTime(r.clock.Now().Add(requeuePeriod))
	r.retried = nil
	r.requeue(r.t.Context())
	slices.Sort(r.retried)
	return r.retried
}

func (r *rig) expect(want ...string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.tick()); diff != "" {
		r.t.Errorf("retried (-want +got):\n%s", diff)
	}
}

func backlog(pods int) []string {
	names := make([]string, pods)
	for i := range names {
		names[i] = fmt.Sprintf("pod-%04d", i)
	}
	return names
}

func TestOnlyPendingPodsThatAreHelpedAreRetriedAndOnlyOnce(t *testing.T) {
	r := newRig(t)
	r.refuse("helped", "bound", "deleted")
	r.Watch(r.put("unhelped", "", 0), 99)
	r.bind("elsewhere", "bound")
	r.must(r.pods.Delete(r.put("deleted", "", 0)))

	r.offer("n", 5)
	r.refuse("saw-the-offer")
	r.expect("helped")
	r.offer("n", 6)
	r.expect("saw-the-offer")

	r.bind("n", "helped", "saw-the-offer")
	if r.expect(); len(r.waiting) != 1 || len(r.log.changes) != 0 || len(r.pacer.notBefore) != 0 {
		t.Errorf("remembers %v, %v and %v, want the unhelped pod alone", r.waiting, r.log, r.pacer.notBefore)
	}
}

func TestRoomThatAPodCouldPreemptCounts(t *testing.T) {
	r := newRig(t)
	r.put("resident", "n", 5)
	r.Watch(r.put("equal", "", 5), 1)
	r.Watch(r.put("higher", "", 6), 1)
	r.offer("n", 1)
	r.expect("higher")
}

func TestLikePodsAreTestedOnce(t *testing.T) {
	r := newRig(t)
	for _, name := range backlog(1000) {
		r.Watch(r.put(name, "", 0), 99)
	}
	r.refuse("small", "small-too")
	r.offer("a", 1)
	r.offer("b", 2)
	r.expect("small", "small-too")
	if r.tested != 3 {
		t.Errorf("ran %d tests, want both changes tried on a large pod and the first on a small one", r.tested)
	}
}

func TestABacklogSleepsOnOnceTheRoomIsTaken(t *testing.T) {
	r := newRig(t)
	r.refuse(backlog(1000)...)
	r.offer("n", 1)
	first := r.tick()
	if len(first) != maxFailedRetries || first[0] != "pod-0000" {
		t.Fatalf("retried %q, want %d pods from the oldest on", first, maxFailedRetries)
	}
	r.bind("n", first[0])
	r.refuse(first[1:]...)
	r.expect()
}

func TestABacklogThatGainsRoomIsServedEverFaster(t *testing.T) {
	r := newRig(t)
	r.refuse(backlog(1000)...)
	r.offer("a", 400)
	r.offer("b", 600)
	var batches []int
	for retried := r.tick(); len(retried) > 0; retried = r.tick() {
		batches = append(batches, len(retried))
		for _, name := range retried {
			if onA, _ := r.pods.IndexKeys(podsByNode, "a"); len(onA) < 400 {
				r.bind("a", name)
			} else {
				r.bind("b", name)
			}
		}
	}
	if want := []int{16, 48, 112, 240, 496, 88}; !slices.Equal(batches, want) {
		t.Errorf("retried batches of %v, want %v", batches, want)
	}
}

func TestAHopelessBacklogIsRetriedAFewAtATimeAndEachGetsATurn(t *testing.T) {
	r := newRig(t)
	names := backlog(1000)
	r.refuse(names...)
	turns := map[string]int{}
	for range len(names) / (maxFailedRetries / 2) {
		r.offer("n", 1)
		retried := r.tick()
		if len(retried) != maxFailedRetries {
			t.Fatalf("retried %d pods, want %d", len(retried), maxFailedRetries)
		}
		for _, name := range retried {
			turns[name]++
		}
		r.refuse(retried...)
	}
	if len(turns) != len(names) {
		t.Errorf("%d of %d pods were retried", len(turns), len(names))
	}

	r.refuse("the-newest")
	r.Watch(r.put("urgent", "", 1), 1)
	r.offer("n", 1)
	if retried := r.tick(); !slices.Contains(retried, "the-newest") || !slices.Contains(retried, "urgent") {
		t.Errorf("retried %q, want the newest and the urgent pod among them", retried)
	}
}

func TestRetriesDoNotPileUpInASlowQueue(t *testing.T) {
	r := newRig(t)
	r.refuse(backlog(100)...)
	r.offer("n", 1)
	r.refuse(r.tick()[:3]...)
	var batches []int
	for range 4 {
		batches = append(batches, len(r.tick()))
	}
	// In the end the 13 that never came back are given up on.
	if want := []int{3, 0, 0, 13}; !slices.Equal(batches, want) {
		t.Errorf("retried batches of %v, want %v", batches, want)
	}
}

func TestAPodThatIsRetriedInVainBacksOffAndMissesNothing(t *testing.T) {
	r := newRig(t)
	var pauses []float64
	for range 8 {
		r.refuse("p")
		r.offer("n", 1)
		offered := r.Now()
		for len(r.tick()) == 0 && r.Now().Sub(offered) < time.Minute {
		}
		pauses = append(pauses, r.Now().Sub(offered).Seconds())
	}
	if want := []float64{0.5, 0.5, 1, 2, 4, 8, 10, 10}; !slices.Equal(pauses, want) {
		t.Errorf("retried after %v s, want %v", pauses, want)
	}
}

func TestTheLogIsBoundedAndLosesNoWakeUp(t *testing.T) {
	r := newRig(t)
	names := backlog(2 * maxFailedRetries)
	r.refuse(names...)
	r.offer("roomy", 1)
	for range 2 * maxChanges {
		r.offer("full", 0)
	}
	first := r.tick()
	if len(r.log.changes) > maxChanges {
		t.Errorf("the log holds %d changes", len(r.log.changes))
	}
	r.refuse(first...)
	r.expect(slices.DeleteFunc(names, func(name string) bool { return slices.Contains(first, name) })...)
}

func TestACycleMayStartWhileChangesAreTried(t *testing.T) {
	r := newRig(t)
	hint := r.hint
	r.hint = func(event ReportEvent) func(milliCPUs) bool {
		if !r.mu.TryLock() {
			t.Fatal("Watch would have to wait")
		}
		r.mu.Unlock()
		r.hint = hint
		r.refuse("p")
		r.offer("n", 2)
		return hint(event)
	}
	r.refuse("p")
	r.offer("n", 1)
	r.expect("p")
	r.expect("p")
	r.expect()
}
