// Package controller tests bin/ebb-controller.
package controller

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/ebb-scheduler/ebb/internal/policy/baseline"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, cluster.Options{}) }

// metric sums the controller's series that start like this.
func metric(e *testenv.Env, c *cluster.Controller, prefix string) int {
	e.T.Helper()
	text, err := c.Metrics(e.Ctx)
	e.Must(err)
	return e.SumCounters(text, prefix)
}

// waitReconciles waits until a reconciler has run this often.
func waitReconciles(e *testenv.Env, c *cluster.Controller, reconciler string, atLeast int) {
	e.T.Helper()
	e.Eventually(func() error {
		if got := metric(e, c, `controller_runtime_reconcile_total{controller="`+reconciler+`"`); got < atLeast {
			return fmt.Errorf("%s ran %d times, want %d", reconciler, got, atLeast)
		}
		return nil
	})
}

func setPhase(e *testenv.Env, phase v1.PodPhase, pods ...*v1.Pod) {
	e.T.Helper()
	for _, pod := range pods {
		e.UpdatePodStatus(pod, func(p *v1.Pod) { p.Status.Phase = phase })
	}
}

func TestEachReconcilerStartsWithItsCRD(t *testing.T) {
	e := testenv.NewCluster(t, cluster.Options{})
	pods := addWorkload(e, "web", "a", "b", "c")
	stray := e.AddPod(objects.Pod("stray").Annotation(nameAnnotation, "gone"))
	c := e.Controller()
	waitReconciles(e, c, "baseline", 1)

	e.Use(gang.Resource)
	e.Must(e.CreatePodGroup(e.Ctx, objects.PodGroup("g", 1)))
	e.WaitPhase("g", v1alpha1.PodGroupPending)
	waitNamed(e, "gone", stray) // Without the CRD, nothing says that it is wrong.

	e.Use(baseline.Resource)
	applySPD(e, "web", "web", "baselinePercent: 50")
	waitSentinel(e, "web", pods[1])
}

func TestOnlyTheLeaderWrites(t *testing.T) {
	e := testenv.New(t)
	e.Use(gang.Resource)
	e.Must(e.CreatePodGroup(e.Ctx, objects.PodGroup("g", 1)))
	leader := e.Controller("--leader-elect")
	e.WaitPhase("g", v1alpha1.PodGroupPending)

	standby := e.Controller("--leader-elect") // It is ready without the lease.
	member := e.AddPod(objects.Pod("a").In("g"))
	e.WaitPhase("g", v1alpha1.PodGroupScheduling)
	if n := metric(e, standby, "ebb_controller_writes_total"); n != 0 {
		t.Errorf("the standby wrote %d times", n)
	}

	leader.Stop()
	if code := leader.ExitCode(); code != 0 {
		t.Errorf("the leader exited with %d", code)
	}
	setPhase(e, v1.PodRunning, member)
	e.WaitPhase("g", v1alpha1.PodGroupRunning)
}

func TestBadFlagsAreNamed(t *testing.T) {
	e := testenv.New(t)
	for flag, want := range map[string]string{
		"--spd-resync-period=0":                "--spd-resync-period is 0s",
		"--spd-workload-resources=deployments": "write resource.version.group",
		"--kubeconfig=" + t.TempDir() + "/no":  "load --kubeconfig",
	} {
		output, err := exec.CommandContext(e.Ctx, e.Program("bin/ebb-controller"), "--kubeconfig="+e.Kubeconfig, flag).CombinedOutput()
		if err == nil || !strings.Contains(string(output), want) {
			t.Errorf("%s gave %v and %q, want a failure with %q", flag, err, output, want)
		}
	}
}
