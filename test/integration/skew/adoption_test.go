package skew

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/convert"
	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

// checkAdoption checks that the chart has the mutating and validating policies
// just where they are served, and that what its notes advise moves a pod onto lent capacity.
func checkAdoption(e *testenv.Env, release *chart.Release, mutates, validates bool) {
	manifests, notes := release.Helm("", "get", "manifest", chart.Name), release.Helm("", "get", "notes", chart.Name)
	if strings.Contains(manifests, "kind: MutatingAdmissionPolicy") != mutates || strings.Contains(manifests, "kind: ValidatingAdmissionPolicy") != validates {
		e.T.Errorf("want the mutating policy %t and the validating ones %t, in:\n%s", mutates, validates, manifests)
	}
	if strings.Contains(notes, "kubectl ebb convert") == mutates {
		e.T.Errorf("the notes must advise convert just where there is no mutating policy:\n%s", notes)
	}

	node := e.AddNode("adopter", objects.Native("1", "1Gi")).Name
	e.Lend(node, objects.Lent("2000", "4Gi"))
	pod := objects.OnlinePod("adopted", "2", "4Gi").Label(convert.Label, "true").OnlyOn(node).Obj()
	pod.APIVersion, pod.Kind, pod.UID = "v1", "Pod", ""
	if !mutates {
		if validates {
			waitForWarning(e, pod, "kubectl ebb convert")
		}
		pod = kubectlConvert(e, pod)
	}
	pods := e.Client.CoreV1().Pods(pod.Namespace)
	e.Eventually(func() error {
		admitted, err := pods.Create(e.Ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && (resources.ReclaimedRequests(admitted).MilliCPU != 2000 || *admitted.Spec.Priority != convert.DefaultPriority) {
			return fmt.Errorf("the pod is not converted: %v", admitted)
		}
		return err
	})
	pod, err := e.CreatePod(e.Ctx, pod)
	e.Must(err)
	e.WaitBound(pod)

	pod = e.Current(pod)
	pod.Annotations[qos.LevelAnnotation] = string(qos.Shared)
	if _, err := pods.Update(e.Ctx, pod, metav1.UpdateOptions{}); (err != nil && strings.Contains(err.Error(), "level of a pod cannot change")) != validates {
		e.T.Errorf("changing the level gives %v", err)
	}
}

// checkBetaAdoption is for 1.34 and 1.35, where an operator can turn the mutating policy on.
func checkBetaAdoption(t *testing.T, apiServer string) {
	e := testenv.NewCluster(t, cluster.Options{APIServer: apiServer, APIServerFlags: []string{
		"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
	}})
	release := chart.Install(e, "")
	release.Scheduler()
	checkAdoption(e, release, true, true)
}

func waitForWarning(e *testenv.Env, pod *v1.Pod, part string) {
	var warnings strings.Builder
	config := rest.CopyConfig(e.Config)
	config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{Deduplicate: true})
	pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(pod.Namespace)
	e.Eventually(func() error {
		_, err := pods.Create(e.Ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && !strings.Contains(warnings.String(), part) {
			return fmt.Errorf("the warnings are %q, want one with %q", &warnings, part)
		}
		return err
	})
}

func kubectlConvert(e *testenv.Env, pod *v1.Pod) *v1.Pod {
	manifest, err := yaml.Marshal(pod)
	e.Must(err)
	cmd := exec.CommandContext(e.Ctx, e.Program("bin/kubectl-ebb"), "convert", "-f", "-")
	cmd.Stdin = strings.NewReader(string(manifest))
	output, err := cmd.Output()
	e.Must(err)
	converted := &v1.Pod{}
	e.Must(yaml.UnmarshalStrict(output, converted))
	return converted
}
