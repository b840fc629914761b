package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/chart"
)

// grow has a service take 3,000 MiB, inside its request, and returns how long that took.
func (n *node) grow(web *v1.Pod) time.Duration {
	n.sh("touch /go/web")
	took, err := time.ParseDuration(n.waitOutput(web, `took 3000 MiB in (\S+)`))
	n.Must(err)
	return took
}

func (n *node) startService(steps ...string) *v1.Pod {
	return n.start(service("web", "1", "3000Mi", slices.Concat([]string{"wait=/go/web"}, steps, []string{"memory=3000"})...))
}

// fill runs a Job of batch pods that each hold that many MiB. The test binds them, so that no replacement comes back.
func (n *node) fill(name string, count, mebibytes int) {
	template := batch(name, "250m", fmt.Sprint(mebibytes+20, "Mi"), fmt.Sprint("memory=", mebibytes)).On("").Obj()
	_, err := n.Client.BatchV1().Jobs(metav1.NamespaceDefault).Create(n.Ctx, &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: batchv1.JobSpec{
			Parallelism: new(int32(count)), BackoffLimit: new(int32(0)),
			Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec},
			PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
				Action:          batchv1.PodFailurePolicyActionIgnore,
				OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue}},
			}}},
		},
	}, metav1.CreateOptions{})
	n.Must(err)
	var pods []*v1.Pod
	n.eventually(func() error {
		pods = n.pods(metav1.NamespaceDefault, batchv1.JobNameLabel+"="+name)
		return differs("pods of the Job", len(pods), count)
	})
	for _, pod := range pods {
		binding := &v1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: v1.ObjectReference{Name: nodeName}}
		n.Must(n.Client.CoreV1().Pods(pod.Namespace).Bind(n.Ctx, binding, metav1.CreateOptions{}))
	}
	for _, pod := range pods {
		n.waitOutput(n.waitPhase(pod, v1.PodRunning), "took")
	}
}

// lendNothing keeps the scheduler from placing batch pods until the test ends.
func (n *node) lendNothing() {
	label := func(value string) {
		_, err := n.Client.CoreV1().Nodes().Patch(n.Ctx, nodeName, types.MergePatchType, []byte(`{"metadata": {"labels": {"ebb.sh/lend": `+value+`}}}`), metav1.PatchOptions{})
		n.Must(err)
	}
	label(`"false"`)
	n.T.Cleanup(func() { label("null") })
	n.eventually(func() error { return differs("offer", n.report().Offer, resources.Amounts{}) })
}

func memoryGuard(n *node) {
	n.lendNothing()
	// The first run also has the host back the guest's memory, which is slow.
	var alone time.Duration
	for range 2 {
		alone = n.grow(n.startService())
		n.clear()
	}
	n.T.Logf("with no batch pods the service grew in %.1f s", alone.Seconds())

	for i, run := range []struct {
		rate      int
		protected bool
	}{{}, {}, {protected: true}, {rate: 30}} {
		name := fmt.Sprint("batch-", i)
		// The agent would remember the last run's service, and take back what it lent before this one grows.
		n.Must(n.Client.CoreV1().Pods(chart.Namespace).DeleteCollection(n.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: agentSelector}))
		n.waitForChart()
		if run.protected {
			n.protectBatch()
		}
		web := n.startService(fmt.Sprint("rate=", run.rate))
		n.fill(name, 4, 450)
		const oomKills = "grep oom_kill /proc/vmstat"
		killsBefore, readySince, removed := n.sh(oomKills), n.readyCondition().LastTransitionTime, n.removals()

		took := n.grow(web)
		n.eventually(func() error {
			job, err := n.Client.BatchV1().Jobs(metav1.NamespaceDefault).Get(n.Ctx, name, metav1.GetOptions{})
			n.Must(err)
			expect(n, "failures of the Job", job.Status.Failed, 0)
			replaced := slices.DeleteFunc(n.pods(metav1.NamespaceDefault, batchv1.JobNameLabel), func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" })
			return errors.Join(differs("any pod is removed", len(removed()) > 0, true), differs("replacements", len(replaced), len(removed())))
		})
		n.T.Logf("%+v: the service grew in %.1f s", run, took.Seconds())
		for _, pod := range removed() {
			expect(n, "a removed pod is of the Job", pod.Labels[batchv1.JobNameLabel], name)
			n.T.Logf("%s: %s", pod.Name, n.disruption(pod))
		}
		expect(n, "kills by the OOM killer", n.sh(oomKills), killsBefore)
		expect(n, "the Node has been ready since", n.readyCondition().LastTransitionTime.Unix(), readySince.Unix())
		expect(n, "phase of the service", n.Current(web).Status.Phase, v1.PodRunning)
		n.clear()
	}
}

// memoryEviction raises the floor to make a shortage. The default one leaves a node of 4 GiB only 100 MiB between eviction and the guard.
func memoryEviction(n *node) {
	n.lendNothing()
	defer n.upgrade("")
	shortBy := func(mebibytes int) {
		available, err := strconv.Atoi(n.sh(`sed -n 's/MemAvailable: *\(.*\) kB/\1/p' /proc/meminfo`))
		n.Must(err)
		n.upgrade(fmt.Sprintf("agent: {extraArgs: [--eviction-system-free-memory-threshold-minimum=%dMi]}", available>>10+mebibytes))
	}
	n.fill("batch", 6, 300)
	removed := n.removals()
	shortBy(1050)
	n.eventually(func() error { return differs("removed pods", len(removed()), 4) })
	spread := removed()[3].DeletionTimestamp.Sub(removed()[0].DeletionTimestamp.Time)
	expect(n, "they went in one round", spread < 5*time.Second, true)
	for _, pod := range removed() {
		expect(n, "way of removal", n.disruption(pod), "Eviction API: evicting")
	}
	n.eventually(func() error {
		return differs("pods on the node", len(slices.DeleteFunc(n.pods(metav1.NamespaceDefault, ""), func(pod *v1.Pod) bool { return pod.Spec.NodeName == "" })), 2)
	})

	n.protectBatch()
	shortBy(150)
	start := time.Now()
	n.eventually(func() error { return differs("removed pods", len(removed()), 5) })
	n.T.Logf("a protected pod went %.0f s after the agent was ready: %s", time.Since(start).Seconds(), n.disruption(removed()[4]))
	n.WaitEvent(removed()[4], "EvictFailed", "disruption budget")
}
