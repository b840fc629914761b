package fastpath

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/scheduler/hooks"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// pending returns a pod that the informer has, as the queue nominates no other.
func (w *world) pending(nominatedTo string) *v1.Pod {
	pod := w.newPod()
	pod.Status.NominatedNodeName = nominatedTo
	utilruntime.Must(w.factory.Core().V1().Pods().Informer().GetStore().Add(pod))
	w.nominated = append(w.nominated, pod)
	return pod
}

func (w *world) queueNominated() { w.queue().Add(w.ctx, w.pending(w.someNode())) }

func (w *world) nominateByStatus() {
	old := w.pending("")
	w.SchedulingQueue.Add(w.ctx, old)
	pod := old.DeepCopy()
	pod.Status.NominatedNodeName = w.someNode()
	w.queue().Update(w.ctx, old, pod)
}

func (w *world) nominate(nominator fwk.PodNominator) {
	pod := w.pending("")
	w.SchedulingQueue.Add(w.ctx, pod)
	nominator.AddNominatedPod(w.logger, queued(pod).PodInfo, nominationTo(w.someNode()))
}

func (w *world) nominateByPlugin() {
	if w.hiding {
		w.nominate(w.queue())
	} else {
		w.nominate(w.Profiles[w.profiles[0]])
	}
}

func (w *world) changeNominee() {
	if old, ok := takeOne(w.dice, &w.nominated); ok {
		pod := old.DeepCopy()
		pod.Spec.Containers = w.newPod().Spec.Containers
		w.queue().Update(w.ctx, old, pod)
		w.nominated = append(w.nominated, pod)
	}
}

func (w *world) moveNominee() {
	if len(w.nominated) > 0 {
		w.queue().AddNominatedPod(w.logger, queued(oneOf(w.dice, w.nominated...)).PodInfo, nominationTo(w.someNode()))
	}
}

func (w *world) pop() (*framework.QueuedPodInfo, bool) {
	if len(w.SchedulingQueue.PodsInActiveQ()) == 0 {
		return nil, false
	}
	popped, err := w.SchedulingQueue.Pop(w.logger)
	utilruntime.Must(err)
	return popped.(*framework.QueuedPodInfo), true
}

func (w *world) skipNominee() {
	if popped, ok := w.pop(); ok {
		w.queue().Done(popped.Pod.UID)
	}
}

func (w *world) requeueNominee() {
	if popped, ok := w.pop(); ok {
		w.path.queue.MarkDirty(popped.Pod.UID, "")
		other := w.newPod()
		other.Spec.Priority = new(w.priority)
		_, _ = w.schedule(other) // It has a result kept while the nominee is away.
		utilruntime.Must(w.queue().AddUnschedulablePodIfNotPresent(w.logger, popped, w.SchedulingQueue.SchedulingCycle()))
	}
}

func (w *world) assumeNominee() {
	if len(w.nominated) > 0 {
		w.queue().DeleteNominatedPodIfExists(oneOf(w.dice, w.nominated...))
	}
}

func (w *world) deleteNominees() {
	w.nominated = slices.DeleteFunc(w.nominated, func(pod *v1.Pod) bool {
		goes := w.oneIn(2)
		if goes {
			w.queue().Delete(w.logger, pod)
		}
		return goes
	})
}

func nominationTo(node string) *fwk.NominatingInfo {
	return &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride, NominatedNodeName: node}
}

// queueNominee queues a pod that takes the whole of a rig's node.
func (r *rig) queueNominee(node string) *v1.Pod {
	nominee := objects.OnlinePod("nominee", "8", "").Scheduler("stock").With(func(p *v1.Pod) { p.Status.NominatedNodeName = node }).Obj()
	utilruntime.Must(r.factory.Core().V1().Pods().Informer().GetStore().Add(nominee))
	r.SchedulingQueue.Add(r.ctx, nominee)
	return nominee
}

func (r *rig) wantNode(t *testing.T, pod *v1.Pod, want string) {
	t.Helper()
	if node, err := r.compare(pod, &tally{}); err != nil || node != want {
		t.Errorf("%s got the node %q, want %q: %v", pod.Name, node, want, err)
	}
}

func TestANomineeAloneMayTakeItsRoom(t *testing.T) {
	r := newRig(t, testConfig(t), nil)
	r.addNodes(1)
	nominee, other := r.queueNominee("node-0"), objects.OnlinePod("other", "8", "").Scheduler("stock").Obj()
	nominee = nominee.DeepCopy()
	nominee.Status.NominatedNodeName = "" // The informer has yet to see it.

	r.wantNode(t, other, "")
	r.wantNode(t, nominee, "node-0")
	r.wantNode(t, other, "")
}

func TestAMoveThatIsSeenBeforeItsRecordFreesTheOldNode(t *testing.T) {
	r := newRig(t, testConfig(t), nil)
	r.addNodes(2)
	nominee, other := r.queueNominee("node-0"), objects.OnlinePod("other", "8", "").Scheduler("stock").Obj()
	r.wantNode(t, other, "node-1")

	r.path.queue.SchedulingQueue.AddNominatedPod(r.logger, queued(nominee).PodInfo, nominationTo("node-1"))
	r.path.queue.MarkDirty("another", "node-1")
	r.wantNode(t, other, "node-0")
}

func TestANominationPastTheBoundOfDirtySetsCounts(t *testing.T) {
	r := newRig(t, testConfig(t), nil)
	r.addNodes(1)
	other := objects.OnlinePod("other", "8", "").Scheduler("stock").Obj()
	r.wantNode(t, other, "node-0")

	for range hooks.MaxDirty {
		r.SchedulingQueue.Done("another")
	}
	r.queueNominee("node-0")
	r.wantNode(t, other, "")
}

func TestANomineeKeepsItsClass(t *testing.T) {
	r := newRig(t, testConfig(t), nil)
	r.addNodes(1)
	nominee := r.queueNominee("node-0")
	utilruntime.Must(r.Cache.AddPod(r.logger, objects.OnlinePod("victim", "8", "").On("node-0").Obj()))

	r.wantNode(t, objects.OnlinePod("other", "8", "").Scheduler("stock").Obj(), "")
	r.wantNode(t, nominee, "")
	if classes := r.path.nodes.byClass.Len(); classes != 1 {
		t.Errorf("kept %d classes, want 1", classes)
	}
}
