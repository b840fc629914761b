// Package cli tests bin/kubectl-ebb as a user who may only read.
package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, cluster.Options{}) }

const config = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: ebb-scheduler
  plugins:
    multiPoint:
      enabled:
      - name: QoSAwareNodeResourcesFit
      - name: QoSAwareNodeResourcesBalancedAllocation
      - name: NodeResourceTopology
      - name: QoSAwarePreemption
      - name: Coscheduling
      disabled: [{name: DefaultPreemption}, {name: PrioritySort}]
    score:
      disabled: [{name: NodeResourcesFit}, {name: NodeResourcesBalancedAllocation}]
  pluginConfig:
  - name: NodeResourceTopology
    args: {resourcePluginPolicy: native, allowUnreportedNodes: true}
`

const readerBindings = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ebb-reader}
subjects: [{kind: User, name: reader}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: ebb-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ebb-reader}
subjects: [{kind: User, name: reader}]`

// A user has the shipped reader role, and a folder with config.yaml in it.
type user struct {
	*testenv.Env
	dir, kubeconfig, stdin string
}

func newUser(e *testenv.Env) *user {
	e.Must(e.Apply(e.Ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: ebb-system}}"))
	e.Must(e.Apply(e.Ctx, e.File("manifests/examples/reader-rbac.yaml")+"\n---"+readerBindings))
	e.Must(e.Apply(e.Ctx, e.File("manifests/crds/podgroups.yaml")))
	u := &user{Env: e, dir: e.T.TempDir()}
	var err error
	u.kubeconfig, err = e.WriteKubeconfig("reader", &clientcmdapi.AuthInfo{Token: e.Config.BearerToken, Impersonate: "reader"})
	e.Must(err)
	u.write("config.yaml", config)

	groups := e.Dynamic.Resource(gang.Resource).Namespace(metav1.NamespaceDefault)
	e.Eventually(func() error { return groups.DeleteCollection(e.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{}) })
	e.Program("bin/kubectl-ebb")
	e.Eventually(func() error {
		if r := u.run("top"); r.code != 0 {
			return errors.New(r.stderr)
		}
		return nil
	})
	return u
}

func (u *user) write(name, text string) {
	u.Must(os.MkdirAll(filepath.Dir(filepath.Join(u.dir, name)), 0o755))
	u.Must(os.WriteFile(filepath.Join(u.dir, name), []byte(text), 0o600))
}

type result struct {
	stdout, stderr string
	code           int
	state          *os.ProcessState
}

func (u *user) run(args ...string) result {
	cmd := exec.CommandContext(u.Ctx, u.Program("bin/kubectl-ebb"), args...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env = u.dir, []string{"KUBECONFIG=" + u.kubeconfig, "HOME=" + u.dir}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(u.stdin), &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		u.Must(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode(), cmd.ProcessState}
}

// want runs a command line, and requires its exit code and these parts of its
// output, in this order. Runs of blanks count as one.
func (u *user) want(line string, code int, parts ...string) result {
	u.T.Helper()
	r := u.run(strings.Fields(line)...)
	if r.code != code {
		u.T.Fatalf("kubectl ebb %s: exit code %d, want %d\n%s%s", line, r.code, code, r.stdout, r.stderr)
	}
	rest := strings.Join(strings.Fields(r.stdout+r.stderr), " ")
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			u.T.Fatalf("kubectl ebb %s: want %q next in:\n%s%s", line, part, r.stdout, r.stderr)
		}
	}
	if testing.Verbose() && len(parts) > 0 {
		u.T.Logf("kubectl ebb %s\n%s%s", line, r.stdout, r.stderr)
	}
	return r
}

func decode[T any](u *user, r result) (answer T) {
	u.T.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &answer); err != nil {
		u.T.Fatalf("%v in:\n%s%s", err, r.stdout, r.stderr)
	}
	return answer
}

// running returns the pod as its kubelet reports it an hour after its start.
func running(pod *objects.PodBuilder, node string) *objects.PodBuilder {
	return pod.On(node).StartedAt(time.Now().Add(-time.Hour)).With(func(p *v1.Pod) {
		p.Status.Phase, p.Status.Conditions = v1.PodRunning, []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
	})
}

// addBudget covers the pods whose label app is its name.
func (u *user) addBudget(name string, room int32) {
	budgets := u.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	budget, err := budgets.Create(u.Ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: metav1.SetAsLabelSelector(map[string]string{"app": name})},
	}, metav1.CreateOptions{})
	u.Must(err)
	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DisruptionsAllowed: room, CurrentHealthy: 1 + room, DesiredHealthy: 1}
	_, err = budgets.UpdateStatus(u.Ctx, budget, metav1.UpdateOptions{})
	u.Must(err)
}

func podGroup(name string, minMember int) string {
	return fmt.Sprintf("{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: PodGroup, metadata: {name: %s}, spec: {minMember: %d}}\n", name, minMember)
}
