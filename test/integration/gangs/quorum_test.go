package gangs

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestNoneBindsUntilTheLastMemberComes(t *testing.T) {
	w := newWorld(t, 3)
	w.start(config)
	w.Controller()
	w.group("g", 3)
	pods := w.members("g", 2, pod(""))
	w.allWait(pods, "PodGroup g has 2 of the 3 members that it needs")
	w.WaitPhase("g", v1alpha1.PodGroupPending)

	w.bindsPromptly(func() []*v1.Pod { return append(pods, w.AddPod(pod("late").Annotation(gang.Annotation, "g"))) })
	if n := w.metric(rejections); n != 0 {
		t.Errorf("%d rejections, though lacking members is none", n)
	}
}

func TestTooLittleRoomRejectsTheGang(t *testing.T) {
	w := newWorld(t, 2)
	w.start(config)
	pods := w.gang("g", 3)
	w.waitRejections("no_room", 1)
	w.allWait(pods, "PodGroup g is backing off: only 2 of 3 members found a node", "Insufficient cpu")
	w.allBind(w.AddPod(pod("a")), w.AddPod(pod("b")))
	w.allWait(pods)
}

func TestNearlyWholeGangWaitsUntilTheTimeout(t *testing.T) {
	w := newWorld(t, 9)
	w.group("g", 10, func(s *v1alpha1.PodGroupSpec) { s.ScheduleTimeoutSeconds = ptr.To[int32](2) })
	pods := w.members("g", 10, pod(""))
	w.start(config)
	w.waitRejections("timeout", 1)
	if n := w.metric(rejections + `{cause="no_room"}`); n != 0 {
		t.Errorf("rejected %d times before the timeout", n)
	}
	w.allWait(pods, "only 9 of 10 members had a node after 2s")
	w.addNodes(1)
	w.allBind(pods...)
}

func TestGangsDoNotInterleave(t *testing.T) {
	w := newWorld(t, 3)
	w.group("g", 2)
	w.group("h", 2)
	// By name or by age, the pods alternate.
	h1, g1, h2, g2 := w.AddPod(pod("a").In("h")), w.AddPod(pod("b").In("g")), w.AddPod(pod("c").In("h")), w.AddPod(pod("d").In("g"))
	w.start(config)
	w.allBind(g1, g2)
	w.allWait([]*v1.Pod{h1, h2}, "PodGroup h", "backing off")
}

func TestGangOfTwoWithRoomForOneNeverStartsInPart(t *testing.T) {
	const gangs = 20
	w := newWorld(t, gangs)
	w.start(config)
	var pods []*v1.Pod
	for i := range gangs {
		name := fmt.Sprint("g", i)
		w.group(name, 2)
		pods = append(pods, w.members(name, 2, pod("").OnlyOn(fmt.Sprint("n", 1+i), fmt.Sprint("n", 1+i+gangs)))...)
	}
	w.waitRejections("no_room", 3*gangs)
	w.allWait(pods)
	// Were the gangs woken by the room that they gave up, there would be thousands.
	if n := w.metric(rejections); n > 6*gangs {
		t.Errorf("%d rejections: the gangs spin", n)
	}
	w.addNodes(gangs)
	w.allBind(pods...)
}

func TestLatePodGroupStartsTheGangAtOnce(t *testing.T) {
	w := newWorld(t, 2)
	w.start(config)
	pods := w.members("g", 2, pod(""))
	w.allWait(pods, `PodGroup "g" does not exist in namespace default`)
	w.bindsPromptly(func() []*v1.Pod { w.group("g", 2); return pods })
}

func TestChangesThatCompleteAGang(t *testing.T) {
	gated := func(p *v1.Pod) { p.Spec.SchedulingGates = []v1.PodSchedulingGate{{Name: "example.com/gate"}} }
	w := newWorld(t, 12)
	w.start(config)
	for name, complete := range map[string]func(group string) func(){
		"ungated": func(group string) func() {
			third := w.AddPod(pod(group + "-gated").In(group).With(gated))
			return func() { w.UpdatePod(third, func(p *v1.Pod) { p.Spec.SchedulingGates = nil }) }
		},
		"relabelled": func(group string) func() {
			third := w.AddPod(pod(group + "-stray").In("nowhere"))
			return func() { w.UpdatePod(third, func(p *v1.Pod) { p.Labels[gang.Label] = group }) }
		},
		"lowered": func(group string) func() { return func() { w.patchGroup(group, `{"spec":{"minMember":2}}`) } },
		"succeeded": func(group string) func() {
			return func() { w.patchGroup(group, `{"status":{"succeeded":1}}`, "status") }
		},
	} {
		w.group(name, 3)
		pods, act := w.members(name, 2, pod("")), complete(name)
		w.allWait(pods, "has 2 of the 3 members")
		w.bindsPromptly(func() []*v1.Pod { act(); return pods })
	}
}

func TestStartedGangTakesAReplacementAlone(t *testing.T) {
	w := newWorld(t, 4)
	w.start(config)
	w.Controller()
	pods := w.gang("g", 4)
	w.allBind(pods...)
	w.setPhase(v1.PodRunning, pods...)
	w.WaitPhase("g", v1alpha1.PodGroupRunning)

	w.DeletePod(pods[0])
	first := w.AddPod(pod("first").In("g"))
	w.allBind(first)

	w.scheduler.Kill()
	w.DeletePod(pods[1])
	w.DeletePod(pods[2])
	second := w.AddPod(pod("second").In("g"))
	w.start(config)
	w.allBind(second)

	// With no running member left, it must start whole again.
	for _, gone := range []*v1.Pod{pods[3], first, second} {
		w.DeletePod(gone)
	}
	w.WaitRejected(w.AddPod(pod("third").In("g")), "has 1 of the 4 members")
}

func TestWaitingMembersAreFreedWhenTheirGangBreaks(t *testing.T) {
	for name, breakUp := range map[string]func(w *world, waiting, unplaced *v1.Pod){
		"a waiting member is deleted": func(w *world, waiting, _ *v1.Pod) { w.DeletePod(waiting) },
		"a pending member is deleted": func(w *world, _, unplaced *v1.Pod) { w.DeletePod(unplaced) },
		"the PodGroup is deleted": func(w *world, _, _ *v1.Pod) {
			w.Must(w.Dynamic.Resource(gang.Resource).Namespace(metav1.NamespaceDefault).Delete(w.Ctx, "g", metav1.DeleteOptions{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.group("g", 3)
			waiting, unplaced := w.members("g", 2, pod("")), w.AddPod(pod("unplaced").In("g").OnlyOn("nowhere"))
			w.start(configWith("{podGroupRejectPercentage: 100}"))
			w.waitNominated(2)
			a, b := w.AddPod(pod("a")), w.AddPod(pod("b"))
			w.allWait([]*v1.Pod{a, b}, "Insufficient cpu")

			breakUp(w, waiting[0], unplaced)
			w.allBind(a, b)
			w.allWait(waiting[1:])
		})
	}
}

func TestLoweringMinMemberReleasesThoseWhoWait(t *testing.T) {
	w := newWorld(t, 2)
	w.group("g", 3)
	waiting := w.members("g", 2, pod(""))
	w.AddPod(pod("unplaced").In("g").OnlyOn("nowhere"))
	w.start(configWith("{podGroupRejectPercentage: 100}"))
	w.waitNominated(2)
	w.bindsPromptly(func() []*v1.Pod { w.patchGroup("g", `{"spec":{"minMember":2}}`); return waiting })
}

func TestSpareMembersThatFitNowhereDoNotStopTheRest(t *testing.T) {
	w := newWorld(t, 2)
	w.group("g", 2)
	w.members("g", 6, pod("").OnlyOn("nowhere").Priority(1)) // They are tried first.
	a, b := w.AddPod(pod("a").In("g")), w.AddPod(pod("b").In("g"))
	w.start(config)
	w.allBind(a, b)
}

func TestMinResources(t *testing.T) {
	asking := func(resources objects.Resources) func(*v1alpha1.PodGroupSpec) {
		return func(s *v1alpha1.PodGroupSpec) { s.MinResources = resources.List() }
	}
	w := newWorld(t, 3)
	w.running(pod("low").Priority(1), "n1")
	peer := w.running(pod("peer").Priority(10), "n2")
	w.Lend("n1", objects.Lent("2k", "1Gi"))
	w.start(config)

	w.group("native", 1, asking(objects.Native("12", "1Gi")))
	native := w.members("native", 1, pod("").Priority(10))
	w.allWait(native, "PodGroup native has minResources beyond what the cluster can give: cpu 12 (8 available)")
	w.DeletePod(peer)
	w.allBind(native...)

	w.group("lent", 2, asking(objects.Lent("4k", "")))
	lent := w.members("lent", 2, objects.ReclaimedPod("", "1k", "1Mi"))
	w.allWait(lent, "reclaimed_millicpu 4k (2k available)")
	w.Lend("n2", objects.Lent("2k", "1Gi"))
	w.allBind(lent...)
	if n := w.metric(rejections); n != 0 {
		t.Errorf("%d rejections, though a shortfall is none", n)
	}
}

func TestSchedulerPluginsConfigRunsGangs(t *testing.T) {
	text := testenv.SampleConfig(t, "scheduler-plugins-coscheduling.yaml")
	w := newWorld(t, 2)
	w.SchedulerName = v1.DefaultSchedulerName
	w.running(pod("a").Priority(1), "n1")
	w.running(pod("b").Priority(1), "n2")
	w.start(text)
	w.group("g", 2)
	pods := w.members("g", 2, pod("").Priority(10))
	// DefaultPreemption goes pod by pod, and the gang keeps its claim while the victims go.
	w.waitEvicted("a b")
	w.DeletePod(objects.Pod("a").Obj())
	w.allWait(pods)
	w.bury()
	w.allBind(pods...)
}
