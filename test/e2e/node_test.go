// Package e2e runs the chart and the real image on a real node: a QEMU guest with systemd, cgroup v2,
// containerd and a kubelet. The control plane runs on the host. Run it with `make e2e`.
package e2e

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
	"github.com/ebb-scheduler/ebb/test/framework/vm"
)

var enabled = flag.Bool("e2e", false, "Boot a guest and run the tests.")

const (
	nodeName      = "worker"
	oneReplica    = "--set=scheduler.replicas=1,controller.replicas=1"
	agentSelector = "app.kubernetes.io/component=agent"
	// patience allows for emulation on a busy host.
	patience = 4 * time.Minute
)

// node is one test's use of the guest and its cluster.
type node struct {
	*testenv.Env
	guest   *vm.Guest
	release *chart.Release
}

// boot returns a ready node with the chart installed. It runs Debian's containerd 1.7, unless runtime names make's folder of another.
func boot(t *testing.T, runtime, values string) *node {
	if !*enabled {
		t.Skip("it needs -e2e, as `make e2e` passes")
	}
	if err := vm.Missing(); err != nil {
		t.Fatal(err)
	}
	n := &node{Env: testenv.NewCluster(t, cluster.Options{ServiceIP: net.ParseIP(vm.ServiceIP)})}
	debian, err := vm.FetchDebian(n.Ctx)
	n.Must(err)
	files := n.writeFiles(debian, runtime)
	n.runOnHost("kube-controller-manager", "--root-ca-file=serving.crt", "--service-account-private-key-file=signing.key")
	n.runOnHost("stock-scheduler")

	n.guest, err = vm.Boot(n.Ctx, vm.Options{Debian: debian, Dir: n.Dir, Files: files, Forward: strings.TrimPrefix(n.Config.Host, "https://")})
	n.Must(err)
	n.Own(n.guest.Process)
	n.sh("systemctl start containerd; for image in /mnt/*.tar; do ctr -n k8s.io images import $image; done")
	n.eventually(n.ready)

	n.release = chart.Install(n.Env, values, oneReplica)
	n.waitForChart()
	info := n.object().Status.NodeInfo
	t.Logf("Linux %s, %s, kubelet %s, emulated: %t", info.KernelVersion, info.ContainerRuntimeVersion, info.KubeletVersion, n.guest.Emulated)
	return n
}

func (n *node) runOnHost(program string, flags ...string) {
	flags = append(flags, "--kubeconfig="+n.Kubeconfig, "--secure-port=0", "--leader-elect=false")
	process, err := cluster.StartProcess(n.Dir, program, n.Program("bin/test/"+program), flags...)
	n.Must(err)
	n.T.Cleanup(process.Kill)
}

// run runs a subtest, and then removes what it has left in the default namespace.
func (n *node) run(t *testing.T, name string, test func(*node)) {
	t.Run(name, func(t *testing.T) {
		sub := *n
		sub.Env = &testenv.Env{Cluster: n.Cluster, T: t, Ctx: n.Ctx, SchedulerName: n.SchedulerName}
		defer sub.clear()
		defer sub.explainFailure()
		test(&sub)
	})
}

func (n *node) clear() {
	now, all, namespace := metav1.DeleteOptions{GracePeriodSeconds: new(int64(1)), PropagationPolicy: new(metav1.DeletePropagationBackground)}, metav1.ListOptions{}, metav1.NamespaceDefault
	n.Must(errors.Join(
		n.Client.BatchV1().Jobs(namespace).DeleteCollection(n.Ctx, now, all),
		n.Client.AppsV1().Deployments(namespace).DeleteCollection(n.Ctx, now, all),
		n.Client.CoreV1().ResourceQuotas(namespace).DeleteCollection(n.Ctx, now, all),
		n.Client.PolicyV1().PodDisruptionBudgets(namespace).DeleteCollection(n.Ctx, now, all)))
	n.eventually(func() error {
		n.Must(n.Client.CoreV1().Pods(namespace).DeleteCollection(n.Ctx, now, all))
		return differs("pods left", len(n.pods(namespace, "")), 0)
	})
	n.sh("rm -f /go/*")
}

func (n *node) explainFailure() {
	if !n.T.Failed() {
		return
	}
	output, err := n.guest.Run("set +e; tail -n 40 /var/log/pods/ebb-system_ebb-agent*/*/*.log; journalctl -q -n 20 -u kubelet; dmesg | tail -n 3")
	n.T.Logf("the guest's logs: %v\n%s", err, output)
}

// sh runs a script in the guest.
func (n *node) sh(script string) string {
	n.T.Helper()
	output, err := n.guest.Run(script)
	n.Must(err)
	return output
}

// eventually polls seldom, as the guest's CPUs are scarce.
func (n *node) eventually(check func() error) {
	n.T.Helper()
	for deadline := time.Now().Add(patience); ; {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			n.T.Fatalf("after %s: %v", patience, err)
		}
		select {
		case <-n.guest.Exited():
			n.T.Fatalf("the guest has stopped:\n%s", n.guest.LogTail())
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func differs[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s: got %v, want %v", what, got, want)
	}
	return nil
}

func expect[T comparable](n *node, what string, got, want T) {
	n.T.Helper()
	if err := differs(what, got, want); err != nil {
		n.T.Error(err)
	}
}

func (n *node) object() *v1.Node {
	object, err := n.Client.CoreV1().Nodes().Get(n.Ctx, nodeName, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		n.Must(err)
	}
	return object
}

func (n *node) readyCondition() (ready v1.NodeCondition) {
	for _, condition := range n.object().Status.Conditions {
		if condition.Type == v1.NodeReady {
			ready = condition
		}
	}
	return ready
}

func (n *node) ready() error {
	ready := n.readyCondition()
	return differs("the Node is ready ("+ready.Message+")", ready.Status, v1.ConditionTrue)
}

// upgrade replaces the chart's values.
func (n *node) upgrade(values string) {
	n.T.Helper()
	n.release.Upgrade(values, oneReplica)
	n.waitForChart()
}

// waitForChart waits until each component has one pod, which is current and ready.
func (n *node) waitForChart() {
	n.T.Helper()
	n.eventually(func() error {
		agents, err := n.Client.AppsV1().DaemonSets(chart.Namespace).Get(n.Ctx, "ebb-agent", metav1.GetOptions{})
		n.Must(err)
		pods := n.pods(chart.Namespace, "")
		for _, pod := range pods {
			if pod.DeletionTimestamp != nil || !podutil.IsPodReady(pod) {
				return fmt.Errorf("pod %s is not ready: %+v", pod.Name, pod.Status)
			}
		}
		return errors.Join(differs("pods", len(pods), 3),
			differs("observed generation", agents.Status.ObservedGeneration, agents.Generation), differs("current agents", agents.Status.UpdatedNumberScheduled, 1))
	})
}

// report returns the node's CustomNodeResource, as the scheduler reads it.
func (n *node) report() *report.Report {
	object, err := n.Dynamic.Resource(report.Resource).Get(n.Ctx, nodeName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &report.Report{}
	}
	n.Must(err)
	return report.Parse(object)
}

// agentMetric returns the value of a series, as in ebb_agent_nri_connected.
func (n *node) agentMetric(series string) string {
	agent := n.pods(chart.Namespace, agentSelector)[0]
	page, _ := n.guest.Run("busybox wget -qO- http://" + agent.Status.PodIP + ":9460/metrics") // It is empty while the agent restarts.
	_, rest, _ := strings.Cut(page, "\n"+series+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// check returns the output of `kubectl ebb check`.
func (n *node) check() string {
	output, err := exec.CommandContext(n.Ctx, n.Program("bin/kubectl-ebb"), "check", "--kubeconfig="+n.Kubeconfig).CombinedOutput()
	if err != nil {
		n.T.Errorf("kubectl ebb check: %v\n%s", err, output)
	}
	return string(output)
}
