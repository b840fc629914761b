package e2e

import (
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// firstLimits is what a container of 1500m and 256Mi must find at its start.
const firstLimits = "memory.max=268435456 cpu.max=150000 100000 GOMAXPROCS=2"

// isLimited checks the cgroups of a pod of that size.
func (n *node) isLimited(pod *v1.Pod) error {
	got := n.cgroup(pod, "memory.max", "cpu.idle", inContainer(pod, "memory.max"), inContainer(pod, "cpu.max"))
	return differs("limits of "+pod.Name, got, "268435456,1,268435456,150000 100000")
}

func (n *node) wantOOMKilled(pod *v1.Pod) {
	n.T.Helper()
	pod = n.waitPhase(pod, v1.PodFailed)
	expect(n, "exit code", pod.Status.ContainerStatuses[0].State.Terminated.ExitCode, 137)
}

func limitsAreVisible(n *node) {
	n.Must(n.Apply(n.Ctx, `
apiVersion: v1
kind: ResourceQuota
metadata: {name: services}
spec: {hard: {limits.cpu: "1", limits.memory: 300Mi}}`))
	quota := func() v1.ResourceList {
		quota, err := n.Client.CoreV1().ResourceQuotas(metav1.NamespaceDefault).Get(n.Ctx, "services", metav1.GetOptions{})
		n.Must(err)
		return quota.Status.Used
	}
	n.eventually(func() error { return differs("resources that the quota counts", len(quota()), 2) })

	// Each container sees its own limits, and not its pod's.
	first := n.start(batch("first", "1500m", "256Mi", "limits").With(func(pod *v1.Pod) {
		pod.Spec.Containers = append(pod.Spec.Containers, v1.Container{Name: "other", Image: hogImage, Resources: v1.ResourceRequirements{Requests: objects.Native("2", "100Mi").List()}})
	}))
	expect(n, "at the first instruction", n.waitOutput(first, `memory.max=.*`), firstLimits)

	java := n.AddPod(batch("java", "2", "256Mi").With(func(pod *v1.Pod) {
		mount(pod, "/usr")
		mount(pod, "/etc")
		c := &pod.Spec.Containers[0]
		c.Command = []string{"sh", "-c", "echo limit=$LIMIT; exec /usr/bin/java -XX:+PrintFlagsFinal -version"}
		c.Env = []v1.EnvVar{{Name: "LIMIT", ValueFrom: &v1.EnvVarSource{ResourceFieldRef: &v1.ResourceFieldSelector{Resource: "limits.memory", Divisor: resource.MustParse("1Mi")}}}}
	}))
	expect(n, "the variable", n.waitOutput(java, `limit=(\d+)`), "256")
	heap, err := strconv.Atoi(n.waitOutput(java, ` MaxHeapSize\s+= (\d+)`))
	n.Must(err)
	n.T.Logf("the JVM's heap is %d MiB", heap>>20)
	expect(n, "the heap is half of the limit", heap > 120<<20 && heap <= 128<<20, true)

	// What the kubelet reports must cost the namespace's services nothing, nor fill the node.
	first = n.Current(first)
	counted := resourcehelper.PodLimits(first, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	expect(n, "limits that a quota counts", resources.NativeAmounts(counted), resources.Amounts{})
	requests := resourcehelper.PodRequests(first, resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true})
	expect(n, "a scheduler counts next to no CPU, not "+requests.Cpu().String(), requests.Cpu().MilliValue() <= 10, true)
	n.start(service("whole-quota", "1", "300Mi").With(guaranteed))
}

func limitsHold(n *node) {
	n.wantOOMKilled(n.AddPod(batch("greedy", "1", "100Mi", "memory=600")))

	pod := n.start(batch("batch", "1500m", "256Mi"))
	n.sh("systemctl daemon-reload")
	n.eventually(func() error { return n.isLimited(pod) })

	// A pod that has grown while the agent was away gets its limit all the same.
	agents := n.Client.AppsV1().DaemonSets(chart.Namespace)
	selectNodes := func(value string) {
		_, err := agents.Patch(n.Ctx, "ebb-agent", types.MergePatchType, []byte(`{"spec": {"template": {"spec": {"nodeSelector": {"away": `+value+`}}}}}`), metav1.PatchOptions{})
		n.Must(err)
	}
	selectNodes(`"true"`)
	n.eventually(func() error { return differs("ebb's pods", len(n.pods(chart.Namespace, "")), 2) })
	early := n.start(batch("early", "1", "100Mi", "memory=600"))
	n.waitOutput(early, "took 600 MiB")
	selectNodes("null")
	n.wantOOMKilled(early)
	n.WaitEvent(early, "MemoryLimitExceeded")
	n.waitForChart()
}

func restarts(n *node) {
	running := n.start(batch("running", "1500m", "256Mi"))
	for _, restart := range []struct{ name, script string }{
		{"agent", "pkill -KILL -x ebb-agent"},
		{"kubelet", "systemctl restart kubelet"},
		{"containerd", "systemctl restart containerd"},
	} {
		n.sh(restart.script)
		// The metric is as old as the last sample.
		<-time.After(10 * time.Second)
		n.eventually(func() error { return differs("connected", n.agentMetric("ebb_agent_nri_connected"), "1") })
		pod := n.start(batch("after-"+restart.name, "1500m", "256Mi", "limits"))
		expect(n, "after a restart of "+restart.name, n.waitOutput(pod, `memory.max=.*`), firstLimits)
		n.eventually(func() error { return n.isLimited(running) })
		expect(n, "phase of the running pod", n.Current(running).Status.Phase, v1.PodRunning)
	}
	n.eventually(func() error { return differs("warnings", n.report().Annotations[report.WarningsAnnotation], "") })
}
