package chart

import (
	"errors"
	"strings"
	"testing"

	workloadv1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/workload/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/ebb-scheduler/ebb/internal/policy/baseline"
	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestGangsAndBaselinesNeedOnlyTheChartsRights(t *testing.T) {
	e := testenv.NewCluster(t, cluster.Options{})
	r := chart.Install(e, "")
	component := r.Component("controller")
	scheduler, controller := r.Scheduler(), e.Controller(append(component.Args(nil), "--kubeconfig="+component.Kubeconfig, "--leader-elect")...)

	e.AddNode("n", objects.Native("2", "4Gi"))
	victim := e.AddPod(objects.OnlinePod("victim", "2", "").On("n"))
	e.Must(e.Apply(e.Ctx, e.File("manifests/examples/gang.yaml")))
	worker := func(name string) *objects.PodBuilder {
		return objects.OnlinePod(name, "500m", "").Priority(10).In("train")
	}
	a, b := e.AddPod(worker("a")), e.AddPod(worker("b"))
	e.WaitRejected(a, "has 2 of the 3 members")
	c := e.AddPod(worker("c"))
	e.WaitEvent(victim, "Preempted")
	e.DeletePod(victim)
	e.WaitBound(a)
	e.WaitBound(b)
	e.WaitBound(c)
	e.WaitPhase("train", v1alpha1.PodGroupScheduling)

	// The SPD comes before its workload.
	spd, deployment, _ := strings.Cut(e.File("manifests/examples/baseline.yaml"), "\n---\n")
	e.Must(e.Apply(e.Ctx, spd))
	e.WaitEvent(getSPD(e, "web"), "InvalidTarget")
	e.Must(e.Apply(e.Ctx, deployment))
	web := e.AddPod(objects.Pod("web-0").Label("app", "web"))
	e.Eventually(func() error {
		if baseline.SPDName(e.Current(web)) != "web" {
			return errors.New("the pod does not name its SPD")
		}
		return nil
	})

	chart.CheckNothingForbidden(e, scheduler)
	chart.CheckNothingForbidden(e, controller)
}

func getSPD(e *testenv.Env, name string) metav1.Object {
	resource := workloadv1alpha1.SchemeGroupVersion.WithResource("serviceprofiledescriptors")
	spd, err := e.Dynamic.Resource(resource).Namespace(metav1.NamespaceDefault).Get(e.Ctx, name, metav1.GetOptions{})
	e.Must(err)
	return spd
}
