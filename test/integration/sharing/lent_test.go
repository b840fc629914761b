package sharing

import (
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

// filled starts with one node, all of whose offer the pods of a hold.
func filled(t *testing.T, offer int) (*world, []*v1.Pod) {
	w := newWorld(t)
	w.node("n", 4, offer)
	return w, w.running(offer, "n", batch("a", 1))
}

func TestNamespacesWithoutQuotasShareEqually(t *testing.T) {
	w, _ := filled(t, 8)
	w.start()
	pods := w.submit(8, batch("b", 1))
	w.settles("4:4", 4)
	w.WaitRejected(pods[7], withinShare)
	w.waitCores("requested", "a", 4)
	w.waitCores("waiting", "b", 4)
	w.waitCores("share", "b", 4)

	w.submit(8, batch("c", 1))
	w.settles("3:3:2", 6)
}

func TestTheToleranceSparesTheLastEvictions(t *testing.T) {
	w, _ := filled(t, 100)
	w.submit(100, batch("b", 1))
	w.start()
	w.settles("52:48", 48)

	w.scheduler.Kill()
	w.Scheduler(config + "  pluginConfig: [{name: CapacityScheduling, args: {tolerancePercent: 0}}]\n")
	w.settles("50:50", 50)
}

func TestAGuaranteeComesOnTopOfAnEqualPart(t *testing.T) {
	w, _ := filled(t, 20)
	w.Must(w.Apply(w.Ctx, strings.Replace(w.File("manifests/examples/elastic-quota.yaml"), "name: batch", "name: batch\n  namespace: a", 1)))
	w.start()
	w.submit(20, batch("b", 1))
	w.settles("14:6", 6)
}

func TestGuaranteesScaleWithTheOffer(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 20)
	w.quota("a", cores(30), nil)
	w.quota("b", cores(10), nil)
	w.running(20, "n", batch("b", 1))
	w.start()
	w.submit(20, batch("a", 1))
	w.settles("15:5", 15)
	w.waitCores("guarantee", "a", 15)
	w.waitCores("guarantee", "b", 5)

	w.offer("n", 10)
	w.waitMetric(`ebb_scheduler_reclaimed_allocatable{resource="resource.katalyst.kubewharf.io/reclaimed_millicpu"}`, 10_000)
	w.submit(1, batch("a", 1))
	w.submit(1, batch("b", 1))
	w.settles("15:5", 15)

	w.offer("n", 24)
	w.settles("18:6", 15)
}

func TestAGangIsTakenBackWholeOnlyForAGuarantee(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 8)
	w.group("a", "g", 8)
	w.running(8, "n", batch("a", 1).In("g"))
	w.start()
	w.WaitRejected(w.submit(1, batch("b", 1))[0], withinShare)

	w.quota("b", cores(2), nil)
	w.settles("0:1", 8)
}

func TestAGangLosesOnlyItsSurplus(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 8)
	w.group("a", "g", 6)
	w.running(8, "n", batch("a", 1).In("g"))
	w.start()
	w.submit(8, batch("b", 1))
	w.settles("6:2", 2)
}

func TestAGangTakesBackItsShareOrNothing(t *testing.T) {
	w := newWorld(t)
	for _, node := range []string{"n1", "n2", "n3"} {
		w.node(node, 4, 4)
	}
	w.running(4, "n1", batch("a", 1).Priority(100))
	w.running(4, "n2", batch("b", 1))
	w.running(2, "n3", batch("a", 1).Priority(100))
	w.running(2, "n3", batch("b", 1))
	w.group("c", "large", 6)
	w.group("c", "small", 4)
	w.start()
	for _, member := range w.submit(6, batch("c", 1).In("large")) {
		w.WaitRejected(member, "would not reach minMember", withinShare)
	}
	w.submit(4, batch("c", 1).In("small"))
	w.settles("4:4:4", 4)
}

func TestAPodDisruptionBudgetHoldsAgainstAShare(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 8)
	w.running(8, "n", batch("a", 1).Running().With(func(pod *v1.Pod) {
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
	}))
	budgets := w.Client.PolicyV1().PodDisruptionBudgets("a")
	budget, err := budgets.Create(w.Ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "all"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}, MinAvailable: new(intstr.FromInt(7))},
	}, metav1.CreateOptions{})
	w.Must(err)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, DisruptionsAllowed: 1, CurrentHealthy: 8, DesiredHealthy: 7, ExpectedPods: 8}
	_, err = budgets.UpdateStatus(w.Ctx, budget, metav1.UpdateOptions{})
	w.Must(err)
	w.start()
	pods := w.submit(8, batch("b", 1))
	w.settles("7:1", 1)
	w.WaitRejected(pods[7], "victims are protected by a PodDisruptionBudget")
}

func TestAPodThatOptsOutIsSparedUntilItOptsIn(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 2)
	held := w.running(2, "n", batch("a", 1).Priority(100).Annotation(preempt.PreemptibleAnnotation, "false"))
	w.start()
	w.WaitRejected(w.submit(1, batch("b", 1))[0], "victims are not preemptible")
	for _, pod := range held {
		w.UpdatePod(pod, func(pod *v1.Pod) { delete(pod.Annotations, preempt.PreemptibleAnnotation) })
	}
	w.settles("1:1", 1)
}

func TestFreedRoomGoesToTheNamespaceThatHoldsLess(t *testing.T) {
	for name, priority := range map[string]int32{"the other has waited longer": 0, "the other has a higher priority": 100} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("n", 4, 8)
			w.running(4, "n", batch("a", 1).Priority(priority))
			held := w.running(4, "n", batch("b", 1))
			w.start()
			w.submit(4, batch("a", 1).Priority(priority))
			w.submit(4, batch("b", 1))
			w.settles("4:4", 0)
			for _, pod := range held {
				w.DeletePod(pod)
				w.settles("4:4", 0)
			}
		})
	}
}

func TestPriorityGivesNoRightToTheRoomOfAnotherNamespacesTerminatingPod(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 4)
	w.running(2, "n", batch("a", 1).Priority(100))
	ending := w.running(2, "n", batch("b", 1))[0]
	w.Must(w.Client.CoreV1().Pods("b").Delete(w.Ctx, ending.Name, *metav1.NewDeleteOptions(300)))
	w.start()
	w.WaitRejected(w.submit(1, batch("a", 1).Priority(100))[0], withinShare)
	w.WaitRejected(w.submit(1, batch("b", 1))[0], withinShare)
	w.DeletePod(ending)
	w.settles("2:2", 0)
}

func TestRoomThatTheNamespaceWithLessCannotUseIsNotLeftIdle(t *testing.T) {
	w, held := filled(t, 4)
	w.start()
	w.submit(1, batch("b", 1).With(func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
			{TopologyKey: v1.LabelHostname, LabelSelector: metav1.SetAsLabelSelector(map[string]string{"app": "absent"})},
		}}}
	}))
	w.submit(1, batch("a", 1))
	w.settles("4:0", 0)
	w.DeletePod(held[0])
	w.settles("4:0", 0)
}

func TestBacklogsTakeTurnsAtAnEmptyCluster(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 12)
	for _, team := range teams {
		w.submit(12, batch(team, 1))
	}
	w.start()
	w.settles("4:4:4", 0)
}

func TestAWaitingPodOfHigherPriorityCountsInTheClaim(t *testing.T) {
	w := newWorld(t)
	w.node("n1", 4, 4)
	w.node("n2", 4, 2)
	w.quota("a", cores(3), nil)
	w.quota("b", cores(3), nil)
	w.running(1, "n1", batch("a", 4).Priority(10))
	w.submit(1, batch("a", 3))
	w.submit(1, batch("b", 4).Priority(10))
	small := w.submit(1, batch("b", 3))[0]
	w.start()
	w.WaitRejected(small, withinShare)
	w.settles("1:0", 0)
}

func TestAPodIsRetriedWhenItsClaimFalls(t *testing.T) {
	w, _ := filled(t, 4)
	w.start()
	huge := w.submit(1, batch("b", 100).Priority(10))[0]
	w.WaitRejected(w.submit(1, batch("b", 1))[0], withinShare)
	w.DeletePod(huge)
	w.settles("3:1", 1)
}

func TestAVictimsReplacementDoesNotTakeTheRoomBack(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 4)
	w.running(4, "n", batch("a", 1).Priority(100))
	w.start()
	claimant := w.submit(1, batch("b", 2))[0]
	victims := w.waitTerminating(2)
	w.DeletePod(&victims[0])
	replacement := w.submit(1, batch("a", 1).Priority(100))[0]
	w.WaitRejected(replacement, "kept for a pod of another namespace")

	w.DeletePod(claimant)
	w.WaitBound(replacement)
}

func TestRoomThatWasTakenBackIsStillKeptAfterARestart(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 4)
	w.running(4, "n", batch("a", 1).Priority(100))
	w.start()
	claimant := w.submit(1, batch("b", 2))[0]
	victims := w.waitTerminating(2)
	w.WaitRejected(claimant, "preemption: ") // The nomination is written with it.
	w.scheduler.Kill()
	w.DeletePod(&victims[0])
	replacement := w.submit(1, batch("a", 1).Priority(100))[0]
	w.start()
	w.WaitRejected(replacement, "kept for a pod of another namespace")
	w.settles("2:1", 1)
}

func TestPodsOfAProfileWithoutThePluginAreNotTakenBack(t *testing.T) {
	w := newWorld(t)
	w.node("n", 4, 4)
	w.running(4, "n", batch("a", 1).Scheduler("plain"))
	w.Scheduler(config + `- schedulerName: plain
  plugins:
    multiPoint: {enabled: [{name: QoSAwareNodeResourcesFit}, {name: Coscheduling}], disabled: [{name: PrioritySort}]}
`)
	w.WaitRejected(w.submit(1, batch("b", 1).Scheduler(testenv.SchedulerName))[0], withinShare)
}

func TestARefusalCountsTheNodesByWhatSparesTheirPods(t *testing.T) {
	w := newWorld(t)
	for i, holder := range []string{"b", "b", "a"} { // The first node lends too little for the pod.
		node := []string{"small", "theirs", "own"}[i]
		w.node(node, 4, i+1)
		w.running(i+1, node, batch(holder, 1))
	}
	w.start()
	w.WaitRejected(w.submit(1, batch("a", 2))[0],
		"0/3 nodes are available: 1 No preemption victims found for incoming pod, 1 Preemption is not helpful for scheduling, 1 "+withinShare)
}
