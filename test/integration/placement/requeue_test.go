package placement

import (
	"errors"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestWaitingPodIsRetried(t *testing.T) {
	roomy := objects.Lent("20k", "20Gi")
	for name, makeRoom := range map[string]func(e *testenv.Env, borrower *v1.Pod){
		"the node lends more": func(e *testenv.Env, _ *v1.Pod) { e.Lend("n", roomy) },
		"a pod is deleted":    func(e *testenv.Env, borrower *v1.Pod) { e.DeletePod(borrower) },
		"a pod succeeds": func(e *testenv.Env, borrower *v1.Pod) {
			e.UpdatePodStatus(borrower, func(p *v1.Pod) { p.Status.Phase = v1.PodSucceeded })
		},
		"a node comes, then its report": func(e *testenv.Env, _ *v1.Pod) {
			e.AddNode("new", objects.Native("16", "64Gi"))
			e.WaitRejected(objects.Pod("waiting").Obj(), noCNR)
			e.Lend("new", roomy)
		},
		"a node comes whose report was there": func(e *testenv.Env, _ *v1.Pod) { e.AddNode("announced", objects.Native("16", "64Gi")) },
	} {
		t.Run(name, func(t *testing.T) {
			e := testenv.New(t)
			borrower := addBusyNode(e, "n")
			e.Lend("announced", roomy)
			e.Scheduler(e.File(exampleConfig))

			waiting := e.AddPod(objects.ReclaimedPod("waiting", "8000", "1Gi"))
			e.WaitRejected(waiting, shortCPU)
			makeRoom(e, borrower)
			e.WaitBound(waiting)
		})
	}
}

func TestAPodThatNeedsCompanyIsRetriedWhenThatIsBound(t *testing.T) {
	e := testenv.New(t)
	node := objects.Node("n", objects.Native("16", "64Gi"))
	node.Labels = map[string]string{v1.LabelTopologyZone: "a"}
	_, err := e.Client.CoreV1().Nodes().Create(e.Ctx, node, metav1.CreateOptions{})
	e.Must(err)
	scheduler := e.Scheduler(e.File(exampleConfig))

	follower := e.AddPod(objects.OnlinePod("follower", "1", "1Gi").With(func(pod *v1.Pod) {
		pod.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
			TopologyKey: v1.LabelTopologyZone, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}},
		}}}}
	}))
	e.WaitRejected(follower, "pod affinity")
	e.AddPod(objects.OnlinePod("db", "1", "1Gi").Label("app", "db"))
	e.WaitBound(follower)
	if strings.Contains(scheduler.Log(), "checked against all waiting pods") {
		t.Error("under the example config, each binding pays for the whole backlog")
	}
}

// Upstream's own hint skips these events, as the Node lists no reclaimed resources.
func TestReclaimedPodShortOfNativeRoomIsRetried(t *testing.T) {
	withGPU := objects.Resources{v1.ResourceCPU: "16", "example.com/gpu": "1"}
	for name, makeRoom := range map[string]func(e *testenv.Env){
		"the node gains a device": func(e *testenv.Env) {
			_, err := e.Client.CoreV1().Nodes().UpdateStatus(e.Ctx, objects.Node("n", withGPU), metav1.UpdateOptions{})
			e.Must(err)
		},
		"a node with a device comes": func(e *testenv.Env) { e.AddNode("announced", withGPU) },
	} {
		t.Run(name, func(t *testing.T) {
			e := testenv.New(t)
			addBusyNode(e, "n")
			e.Lend("announced", objects.Lent("20k", "20Gi"))
			e.Scheduler(e.File(exampleConfig))

			waiting := e.AddPod(smallBatchPod("waiting").Container(objects.Resources{"example.com/gpu": "1"}))
			e.WaitRejected(waiting, "Insufficient example.com/gpu")
			makeRoom(e)
			e.WaitBound(waiting)
		})
	}
}

// NodeResourcesFit filters first, so Fit's Filter never sees this pod.
func TestPodShortOfASlotIsRetriedWithFitUnderFilterAlone(t *testing.T) {
	e := testenv.New(t)
	e.AddNode("n", objects.Resources{v1.ResourcePods: "0"})
	e.Scheduler(`
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: ebb-scheduler
  plugins: {filter: {enabled: [{name: QoSAwareNodeResourcesFit}]}}`)

	waiting := e.AddPod(smallBatchPod("waiting"))
	e.WaitRejected(waiting, "Too many pods")
	e.AddNode("new", objects.Native("16", "64Gi"))
	e.Lend("new", objects.Lent("20k", "20Gi"))
	e.WaitBound(waiting)
}

func TestFullNodeIsStillFullAfterItsReportIsRecreated(t *testing.T) {
	e := testenv.New(t)
	e.AddNode("n", objects.Native("16", "64Gi"))
	offer := objects.Lent("2000", "1Gi")
	e.Lend("n", offer)
	e.Scheduler(e.File(exampleConfig))
	e.WaitBound(e.AddPod(smallBatchPod("first")))

	e.DeleteCNR("n")
	catchUp(e)
	second := e.AddPod(smallBatchPod("second"))
	e.WaitRejected(second, noCNR)
	e.Lend("n", offer)
	e.WaitRejected(second, shortCPU, shortMem, resolvable)
}

func TestCRDComesAndGoes(t *testing.T) {
	e := testenv.New(t)
	crds := e.Dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	removeCRD := func() {
		e.Must(crds.Delete(e.Ctx, report.CRDName, metav1.DeleteOptions{}))
		e.Eventually(func() error {
			if _, err := e.Dynamic.Resource(report.Resource).List(e.Ctx, metav1.ListOptions{}); !apierrors.IsNotFound(err) {
				return errors.New("the CRD is still served")
			}
			return nil
		})
	}
	removeCRD()
	e.AddNode("n", objects.Native("16", "64Gi"))
	e.Scheduler(e.File(exampleConfig))
	e.WaitBound(e.AddPod(objects.OnlinePod("online", "1", "1Gi")))

	bindsOnceInstalled := func(pod *v1.Pod, offer objects.Resources) {
		e.WaitEvent(pod, "FailedScheduling", noCNR, "CRD "+report.CRDName+" is not installed")
		e.Must(e.InstallCRD(e.Ctx))
		e.Lend("n", offer)
		e.WaitBound(pod)
	}
	bindsOnceInstalled(e.AddPod(smallBatchPod("first")), objects.Lent("2000", "1Gi"))
	second := e.AddPod(smallBatchPod("second"))
	removeCRD()
	bindsOnceInstalled(second, objects.Lent("4000", "2Gi"))
}
