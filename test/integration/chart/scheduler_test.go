package chart

import (
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/smoke"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestDefaultsScheduleAsTheServiceAccount(t *testing.T) {
	e := testenv.New(t)
	release := chart.Install(e, "")
	scheduler := release.Scheduler()
	smoke.All(e)

	notes := release.Helm("", "get", "notes", chart.Name)
	_, sample, _ := strings.Cut(notes, "<<EOF\n")
	sample, _, _ = strings.Cut(sample, "\nEOF")
	e.AddNode("roomy", objects.Native("4", "16Gi"))
	e.Lend("roomy", objects.Lent("4000", "8Gi"))
	e.Must(e.Apply(e.Ctx, sample))
	e.WaitBound(objects.Pod("batch").Obj())

	pod := release.Component("scheduler").Pod
	checkProbes(e, pod.Spec.Containers[0], scheduler)
	chart.CheckNothingForbidden(e, scheduler)
	if _, err := e.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(e.Ctx, "kube-scheduler", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("get the lease of the cluster's own scheduler: %v, want it not to exist", err)
	}

	checkRestricted(e, pod)
	checkStaysUp(e)
	checkNoWildcards(e)

	const warning = "shares no lease"
	clash := release.Helm("", "upgrade", chart.Name, chart.Path, "--dry-run=server", "--set=scheduler.name=default-scheduler")
	if strings.Contains(notes, warning) || !strings.Contains(clash, warning) {
		t.Error("the notes must warn just where a profile has the name of the cluster's own scheduler")
	}
}

func TestOnlyTheLeaderBinds(t *testing.T) {
	e := testenv.New(t)
	opts := chart.Install(e, `scheduler: {extraArgs: [--leader-elect-lease-duration=6s, --leader-elect-renew-deadline=5s, --leader-elect-retry-period=500ms]}`).
		Component("scheduler").SchedulerOptions()
	e.AddNode("n", objects.Native("4", "16Gi"))
	leader := e.SchedulerWith(opts)
	e.WaitBound(e.AddPod(objects.Pod("first")))
	standby := e.SchedulerWith(opts) // This waits until it is ready.

	for i := range 5 {
		e.WaitBound(e.AddPod(objects.Pod(fmt.Sprint("pod-", i))))
	}
	waitForBindings(e, leader, 6)
	if metrics, err := standby.Get(e.Ctx, "/metrics"); err != nil || strings.Contains(metrics, "scheduler_schedule_attempts_total{") {
		t.Errorf("the standby has tried to schedule, or has no metrics: %v", err)
	}

	leader.Kill()
	e.WaitBound(e.AddPod(objects.Pod("last")))
	waitForBindings(e, standby, 1)
	chart.CheckNothingForbidden(e, standby)
}

func waitForBindings(e *testenv.Env, scheduler *cluster.Scheduler, count int) {
	e.T.Helper()
	want := fmt.Sprintf("scheduler_schedule_attempts_total{profile=%q,result=\"scheduled\"} %d\n", e.SchedulerName, count)
	e.Eventually(func() error {
		metrics, err := scheduler.Get(e.Ctx, "/metrics")
		if err == nil && !strings.Contains(metrics, want) {
			return fmt.Errorf("the metrics lack %s", want)
		}
		return err
	})
}

func TestValuesChooseProfiles(t *testing.T) {
	e := testenv.New(t)
	scheduler := chart.Install(e, `
qos:
  selectors: {reclaimed: ['tier=batch, "$(cheap)"']}
  enhancementAliases: [katalyst.kubewharf.io/memory_enhancement=memory]
  enhancementDefaults: {numa_binding: true}
scheduler:
  numa: {policy: native}
  overcommitment: true
  preemption: {preemptMinIntervalSeconds: 1000000}
  extraProfiles:
  - {name: packer, strategy: binpack}
  - {name: strict, numa: {allowUnreportedNodes: false}}
  - {name: katalyst, numa: {policy: dynamic}, preemption: {disablePreemption: true}}`).Scheduler()
	e.AddNode("empty", objects.Native("8", "16Gi"))
	e.AddNode("busy", objects.Native("8", "16Gi"))
	e.AddPod(objects.OnlinePod("resident", "4", "8Gi").On("busy"))
	e.WaitRejected(e.AddPod(objects.OnlinePod("large", "6", "1Gi").OnlyOn("busy").Priority(10)), "protection window")

	for profile, want := range map[string]string{testenv.SchedulerName: "empty", "packer": "busy"} {
		if got := e.WaitBound(e.AddPod(objects.OnlinePod(profile, "1", "2Gi").Scheduler(profile))); got != want {
			t.Errorf("profile %s chose the node %s, want %s", profile, got, want)
		}
	}
	const noCNR = "had no CustomNodeResource"
	e.WaitRejected(e.AddPod(objects.OnlinePod("strict", "1", "1Gi").Scheduler("strict")), noCNR)
	e.WaitRejected(e.AddPod(objects.Pod("selected").Annotation("tier", `batch, "$(cheap)"`)), noCNR)
	dedicated := func(name string) *objects.PodBuilder {
		return objects.OnlinePod(name, "1", "1Gi").Level(qos.Dedicated).Scheduler("katalyst")
	}
	e.WaitRejected(e.AddPod(dedicated("by-default")), noCNR, "preemption: disabled")
	e.WaitBound(e.AddPod(dedicated("by-alias").Annotation("memory", `{"numa_binding": "false"}`)))
	chart.CheckNothingForbidden(e, scheduler)
}

const katalystNamespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: katalyst-system}"

func TestOwnConfigKeepsItsLease(t *testing.T) {
	e := testenv.New(t)
	e.Must(e.Apply(e.Ctx, katalystNamespace))
	e.SchedulerName = "katalyst-scheduler"
	scheduler := chart.Install(e, `
scheduler:
  config:
    apiVersion: kubescheduler.config.k8s.io/v1beta3
    kind: KubeSchedulerConfiguration
    leaderElection: {resourceName: katalyst-scheduler, resourceNamespace: katalyst-system}
    profiles:
    - schedulerName: katalyst-scheduler
      plugins: {multiPoint: {enabled: [{name: QoSAwareNodeResourcesFit}]}}`).Scheduler()
	smoke.BindsReclaimedPod(e)
	e.Must(e.Client.CoordinationV1().Leases("katalyst-system").Delete(e.Ctx, "katalyst-scheduler", metav1.DeleteOptions{}))
	chart.CheckNothingForbidden(e, scheduler)
}

func TestPlainManifests(t *testing.T) {
	e := testenv.NewCluster(t, cluster.Options{})
	e.Must(e.Apply(e.Ctx, e.File("manifests/plain/ebb.yaml")))
	scheduler := e.SchedulerWith(chart.FindComponent(e, "scheduler").SchedulerOptions())
	smoke.BindsReclaimedPod(e)
	chart.CheckNothingForbidden(e, scheduler)
}

func TestKatalystsConfigFile(t *testing.T) {
	path := testenv.SampleConfigPath(t, "katalyst-chart-colocation.yaml")
	e := testenv.New(t)
	e.Must(e.Apply(e.Ctx, katalystNamespace))
	e.SchedulerName = "katalyst-scheduler"
	scheduler := chart.Install(e, "agent: {enabled: false}", "--set-file=scheduler.config="+path).Scheduler()
	smoke.BindsReclaimedPod(e)
	e.WaitLog(scheduler, "acquired lease", "katalyst-system/katalyst-colocation-katalyst-scheduler")
	chart.CheckNothingForbidden(e, scheduler)
}
