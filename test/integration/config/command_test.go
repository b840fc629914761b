package config

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func mustNotStart(e *testenv.Env, opts cluster.SchedulerOptions, parts ...string) {
	e.T.Helper()
	s, err := e.LaunchScheduler(e.Ctx, opts)
	e.Must(err)
	e.Own(s.Process)
	select {
	case <-s.Exited():
	case <-time.After(testenv.Timeout):
		e.T.Fatal("the scheduler started")
	}
	if log := s.Log(); s.ExitCode() != 1 || strings.Contains(log, "goroutine ") {
		e.T.Errorf("exit code %d, want 1 and no stack trace", s.ExitCode())
	}
	for _, part := range parts {
		if !strings.Contains(s.Log(), part) {
			e.T.Errorf("the error does not name %s", part)
		}
	}
}

func TestBadInputStopsStartUp(t *testing.T) {
	e := testenv.New(t)
	example := e.File(exampleConfig)
	for want, opts := range map[string]cluster.SchedulerOptions{
		"profiles[0].pluginConfig[0].args.scoringStrategy.type": {Config: strings.Replace(example, "type: LeastAllocated", "type: Least", 1)},
		"scoringStrategy.kind":                           {Config: strings.Replace(example, "type: LeastAllocated", "kind: LeastAllocated", 1)},
		"profiles[0].plugins.multiPoint.enabled[1].name": {Config: strings.Replace(example, "QoSAwareNodeResourcesBalancedAllocation", "Balanced", 1)},
		"--pod-annotation-qos-level-reclaimed-selector":  {Flags: []string{"--pod-annotation-qos-level-reclaimed-selector=batch"}},
		"absent.yaml: no such file":                      {Flags: []string{"--config=absent.yaml"}},
	} {
		mustNotStart(e, opts, want)
	}
}

func TestVersionAndFlags(t *testing.T) {
	e := testenv.New(t)
	run := func(flag string) string {
		output, err := exec.Command(e.Program("bin/kube-scheduler"), flag, "").Output()
		e.Must(err)
		return string(output)
	}
	if got := run("--version"); !regexp.MustCompile(`^Kubernetes v1\.\d+\.\d+ \(ebb v\d\S+\)\n$`).MatchString(got) {
		t.Errorf("--version printed %q", got)
	}
	help := run("--help")
	app.NewSchedulerCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && !strings.Contains(help, "--"+flag.Name+" ") {
			t.Errorf("upstream's --%s is missing", flag.Name)
		}
	})
}

func TestWithoutAConfigItIsTheStockScheduler(t *testing.T) {
	e := testenv.New(t)
	e.SchedulerName = v1.DefaultSchedulerName
	for _, node := range []string{"a", "b"} {
		e.AddNode(node, objects.Native("16", "64Gi"))
		e.Lend(node, objects.Lent("8k", "8Gi"))
	}
	e.AddPod(objects.OnlinePod("running", "4", "8Gi").On("a"))
	s := e.Scheduler("", testenv.LogScores, "--leader-elect", "--leader-elect-resource-name=stock", "--kube-api-qps=77")

	pod := e.AddPod(objects.OnlinePod("p", "2", "4Gi").Level("ignored"))
	if fit, balanced := e.Score(s, pod, "NodeResourcesFit", "a"), e.Score(s, pod, "NodeResourcesBalancedAllocation", "a"); fit != 71 || balanced != 73 {
		t.Errorf("scores %d and %d, want upstream's 71 and 73", fit, balanced)
	}
	e.WaitBound(pod)
	e.WaitRejected(e.AddPod(objects.ReclaimedPod("batch", "1", "1")), "Insufficient")
	_, err := e.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(e.Ctx, "stock", metav1.GetOptions{})
	e.Must(err)

	for _, endpoint := range [][2]string{
		{"/healthz", "ok"}, {"/livez", "ok"}, {"/readyz", "ok"},
		{"/configz", `"qps":77`}, {"/flagz", "leader-elect"}, {"/statusz", "kube-scheduler"}, {"/debug/pprof/", "goroutine"},
		{"/metrics", `scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"} 1`},
		{"/metrics", "kubernetes_build_info"}, {"/metrics", "kubernetes_feature_enabled"}, {"/metrics", "rest_client_requests_total"},
		{"/metrics/resources", "kube_pod_resource_request"}, {"/metrics/slis", "kubernetes_healthcheck"},
	} {
		e.Eventually(func() error {
			body, err := s.Get(e.Ctx, endpoint[0])
			if err == nil && !strings.Contains(body, endpoint[1]) {
				return fmt.Errorf("%s does not show %s", endpoint[0], endpoint[1])
			}
			return err
		})
	}
}

func TestAFileOverridesTheDeprecatedFlags(t *testing.T) {
	e := testenv.New(t)
	s := e.Scheduler(e.File(exampleConfig), "--kubeconfig=absent", "--kube-api-qps=77", "--profiling=false")
	for path, want := range map[string]string{"/configz": `"qps":500`, "/debug/pprof/": "goroutine", "/flagz": "absent"} {
		if body, err := s.Get(e.Ctx, path); err != nil || !strings.Contains(body, want) {
			t.Errorf("%s does not show %s: %v", path, want, err)
		}
	}
}
