package controller

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestPodGroupStatusFollowsItsMembers(t *testing.T) {
	owned := func(p *v1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: "train", UID: "1"}, {APIVersion: "v1", Kind: "Service", Name: "mesh", UID: "2"}}
	}
	e := testenv.New(t)
	e.Use(gang.Resource)
	c := e.Controller()
	e.Must(e.Apply(e.Ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: other}}"))
	e.AddPod(objects.Pod("namesake").In("g").With(func(p *v1.Pod) { p.Namespace = "other" }))
	e.Must(e.CreatePodGroup(e.Ctx, objects.PodGroup("g", 2)))
	a := e.AddPod(objects.Pod("a").In("g").With(owned))
	if status := e.WaitPhase("g", v1alpha1.PodGroupPending); !status.ScheduleStartTime.IsZero() {
		t.Errorf("it has started with one member: %+v", status)
	}

	b := e.AddPod(objects.Pod("b").Annotation(gang.Annotation, "g"))
	started := e.WaitPhase("g", v1alpha1.PodGroupScheduling)
	if started.ScheduleStartTime.IsZero() || started.OccupiedBy != "default/mesh,default/train" {
		t.Errorf("got %+v, want a start time and both owners", started)
	}
	setPhase(e, v1.PodRunning, a, b)
	e.WaitPhase("g", v1alpha1.PodGroupRunning)
	setPhase(e, v1.PodFailed, b)
	e.WaitPhase("g", v1alpha1.PodGroupFailed)
	replacement := e.AddPod(objects.Pod("c").In("g"))
	e.WaitPhase("g", v1alpha1.PodGroupScheduling)
	setPhase(e, v1.PodSucceeded, a, replacement)
	finished := e.WaitPhase("g", v1alpha1.PodGroupFinished)
	if finished.Running != 0 || finished.Succeeded != 2 || finished.Failed != 1 || !finished.ScheduleStartTime.Equal(&started.ScheduleStartTime) {
		t.Errorf("got %+v, want 2 succeeded, 1 failed and the first start time", finished)
	}

	c.Kill()
	c = e.Controller()
	waitReconciles(e, c, "podgroup", 2) // The namesake's too.
	if n := metric(e, c, "ebb_controller_writes_total"); n != 0 {
		t.Errorf("%d writes with nothing changed", n)
	}
}
