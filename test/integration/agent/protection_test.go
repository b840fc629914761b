package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/internal/agent/eviction/builtin"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// wantDisrupted checks the message of the pod's DisruptionTarget condition.
func (r *rig) wantDisrupted(pod *v1.Pod, part string) {
	r.T.Helper()
	if _, c := podutil.GetPodCondition(&r.Current(pod).Status, v1.DisruptionTarget); c == nil || !strings.Contains(c.Message, part) {
		r.T.Fatalf("pod %s has the condition %+v, want one with %q", pod.Name, c, part)
	}
}

// crowded runs twenty batch pods of 512Mi, and leaves that much available of the 3276Mi that must be.
func (r *rig) crowded(availableMi int64) (pods []*v1.Pod) {
	for i := range 20 {
		pods = append(pods, r.runPod(objects.ReclaimedPod(fmt.Sprintf("batch-%02d", i), "100", "1Gi").Priority(int32(i)).Label("app", fmt.Sprint(i/10)), use{MemoryBytes: 512 << 20}))
	}
	r.sim.SetSystem(use{MemoryBytes: 54*gi - availableMi<<20})
	return pods
}

func graced(pods ...*v1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name+"/1")
	}
	return names
}

func TestTheWholeShortfallIsFreed(t *testing.T) {
	t.Run("in one round, and no more", func(t *testing.T) {
		r := newRig(t)
		pods := r.crowded(200)
		r.start(allPlugins)
		r.run(period)
		r.wantEvicted(graced(pods[:7]...)...)
		r.run(2 * period)
		r.finish(pods[:7]...)
		r.run(time.Minute)
		r.wantEvicted()
	})

	t.Run("by the pods that no budget protects", func(t *testing.T) {
		r := newRig(t)
		pods := r.crowded(200)
		r.protect("0")
		r.start(allPlugins, "--eviction-memory-budget-timeout=0")
		r.run(period)
		r.wantEvicted(graced(pods[10:17]...)...)
	})

	t.Run("and by the others after 30 s", func(t *testing.T) {
		r := newRig(t)
		pods := r.crowded(1310)
		r.protect("0")
		r.protect("1")
		r.start(allPlugins)
		r.run(30 * time.Second)
		r.wantEvicted()
		r.run(period)
		r.wantEvicted(graced(pods[:4]...)...)
		r.wantDisrupted(pods[0], "too few pods have a budget that lets them go")
	})

	t.Run("also if two budgets select them", func(t *testing.T) {
		r := newRig(t)
		pods := r.crowded(3000)
		r.Must(r.Apply(r.Ctx, "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: all}, spec: {selector: {}}}\n"))
		r.protect("0")
		r.protect("1")
		r.start(allPlugins)
		r.run(35 * time.Second)
		r.wantEvicted(graced(pods[0])...)
	})

	t.Run("huge pages are no part of it", func(t *testing.T) {
		r := newRig(t)
		r.batchPods("batch")
		r.Must(r.sim.Break("proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 1048576 kB\nHugetlb: 62914560 kB\n"))
		r.start(allPlugins)
		r.run(period)
		r.agent.GuardMemory()
		r.run(period)
		r.wantEvicted()
	})
}

func TestMemoryGuard(t *testing.T) {
	// killed lets memory fall to 1400Mi between two samples, and returns the pods that the guard kills for it.
	killed := func(r *rig, flags ...string) (pods []*v1.Pod) {
		all := r.crowded(20000)
		r.protect("0")
		r.start(append(flags, allPlugins)...)
		r.run(period)
		r.sim.SetSystem(use{MemoryBytes: 54*gi - 1400<<20})
		r.Must(r.sim.Advance(0))
		r.agent.GuardMemory()
		r.agent.CondemnKilled(r.agentCtx)
		return slices.DeleteFunc(all, func(pod *v1.Pod) bool { return r.cgroupFile(pod, "cgroup.kill") != "1" })
	}

	t.Run("kills, and then has the pods removed and no others", func(t *testing.T) {
		r := newRig(t)
		pods := killed(r)
		expect(r, "killed pods", graced(pods...), []string{"batch-00/1", "batch-01/1", "batch-02/1", "batch-03/1"})
		r.wantDisrupted(pods[0], "memory-guard: memory was running out, with 1400Mi available")
		r.run(2 * period)
		r.wantEvicted(graced(pods...)...)
		r.wantTaints(memoryTaint)
		expect(r, "the quota of a dying pod", r.cgroupFile(pods[0], "cpu.max"), "max")
		r.WaitEvent(pods[0], "EvictCreated", "memory-guard")
		expect(r, "evictions", r.metric("evictions_total", "memory-guard"), 4)
	})

	t.Run("removes them once the API server is back, and spares a successor", func(t *testing.T) {
		r := newRig(t)
		pods := killed(r)
		r.sim.SetSystem(use{})
		r.finish(pods[0])
		r.runPod(objects.ReclaimedPod(pods[0].Name, "100", "1Gi"), use{})
		r.KillAPIServer()
		r.step(period)
		r.Must(r.StartAPIServer(r.Ctx))
		r.step(period)
		r.wantEvicted(graced(pods[1:]...)...)
	})

	t.Run("a pod that may not be deleted stops no eviction", func(t *testing.T) {
		r := newRig(t)
		component := chart.Install(r.Env, "agent: {confinement: none}").Agent(nodeName)
		_, err := r.Client.RbacV1().ClusterRoles().Patch(r.Ctx, chart.Name+"-agent", types.MergePatchType, []byte(`{"rules": [
			{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch", "create"]}]}`), metav1.PatchOptions{})
		r.Must(err)
		r.Eventually(func() error { return differs("has the new rights", r.agentMay("create", "pods", ""), true) })
		pods := killed(r, "--kubeconfig="+component.Kubeconfig)
		r.run(3 * period)
		r.WaitEvent(pods[0], "EvictFailed", "memory-guard")
		expect(r, "evicted pods", r.evicted(), []string{"batch-10/1", "batch-11/1", "batch-12/1", "batch-13/1"})
	})

	t.Run("evicts a pod whose deletion a policy denies, or says why not", func(t *testing.T) {
		r := newRig(t)
		pods := killed(r)
		r.Must(r.Apply(r.Ctx, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep}
spec:
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE], resourceNames: [batch-00]}
  validations: [{expression: "false", message: it must stay}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep}
spec: {policyName: keep, validationActions: [Deny]}`))
		waitDenied := func(want bool) {
			r.Eventually(func() error {
				err := r.Client.CoreV1().Pods(pods[0].Namespace).Delete(r.Ctx, pods[0].Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
				return differs("the policy is in force", apierrors.IsInvalid(err), want)
			})
		}
		defer func() { // Later tests use the same API server.
			r.Must(r.Client.AdmissionregistrationV1().ValidatingAdmissionPolicyBindings().Delete(r.Ctx, "keep", metav1.DeleteOptions{}))
			waitDenied(false)
		}()
		waitDenied(true)
		r.Must(r.Client.PolicyV1().PodDisruptionBudgets(pods[0].Namespace).DeleteCollection(r.Ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		r.sim.SetSystem(use{})
		r.run(period)
		r.WaitEvent(pods[0], "EvictFailed", "it must stay")
		r.wantEvicted(graced(pods[1:]...)...)
	})

	for _, flag := range []string{"--memory-guard=false", "--dry-run", "--enforce-reclaimed-limits=false", "--eviction-burst=0", "--eviction-dry-run-plugins=*", "--eviction-skipped-labels=app"} {
		t.Run("does nothing with "+flag, func(t *testing.T) {
			r := newRig(t)
			expect(r, "killed pods", killed(r, flag), nil)
		})
	}
}

func TestCPUCeiling(t *testing.T) {
	start := func(t *testing.T, flags ...string) (r *rig, web, batch *v1.Pod) {
		r = newRig(t)
		web, batch = r.runPod(objects.OnlinePod("web", "12", "1Gi"), use{MilliCPU: 3000}), r.runPod(objects.ReclaimedPod("batch", "6000", "1Gi"), use{MilliCPU: 6000})
		r.start(flags...)
		r.run(period)
		expect(r, "quota", r.cgroupFile(batch, "cpu.max"), "600000 100000")
		return r, web, batch
	}

	t.Run("falls within one sample, stays without one, and rises in steps", func(t *testing.T) {
		r, web, batch := start(t)
		r.setUse(web, use{MilliCPU: 12000})
		r.run(period)
		expect(r, "quota", r.cgroupFile(batch, "cpu.max"), "60000 100000")
		r.setUse(web, use{MilliCPU: 3000})
		r.Must(r.sim.Remove("proc/stat"))
		r.run(time.Minute)
		expect(r, "share", r.metric("cpu_share_percent"), 10)
		r.sim.Mend()
		r.run(2 * period)
		expect(r, "quota", r.cgroupFile(batch, "cpu.max"), "120000 100000")
	})

	t.Run("falls while a service waits for a CPU, unless that is for its own limit", func(t *testing.T) {
		r, web, _ := start(t)
		r.setUse(web, use{MilliCPU: 3000, CPUStall: 20})
		r.run(3 * period)
		expect(r, "share", r.metric("cpu_share_percent"), 25)
		for i := range 3 {
			r.Must(r.sim.Break(r.sim.ContainerFile(web, "c0", "cpu.stat"), fmt.Sprintf("throttled_usec %d\n", (i+1)*1_000_000)))
			r.run(period)
		}
		expect(r, "share", r.metric("cpu_share_percent"), 55)
	})

	t.Run("moves on the pods that it starves", func(t *testing.T) {
		r, web, _ := start(t, "--eviction-plugins="+builtin.CPUSuppression, "--eviction-suppression-enable")
		r.setUse(web, use{MilliCPU: 10000})
		r.run(5*time.Minute + 2*period)
		r.wantEvicted("batch/30")
	})

	t.Run("also those that it starves for a waiting service", func(t *testing.T) {
		r, web, _ := start(t, "--eviction-plugins="+builtin.CPUSuppression, "--eviction-suppression-enable")
		r.setUse(web, use{MilliCPU: 3000, CPUStall: 20})
		r.run(6 * time.Minute)
		r.wantEvicted("batch/30")
	})

	t.Run("is lifted when the agent is stopped", func(t *testing.T) {
		r := newRig(t)
		r.runPod(objects.OnlinePod("web", "12", "1Gi"), use{MilliCPU: 15000})
		batch := r.runPod(objects.ReclaimedPod("batch", "6000", "1Gi"), use{})
		agent := r.launchHurried()
		r.Eventually(func() error { return differs("quota", r.cgroupFile(batch, "cpu.max"), "60000 100000") })
		agent.Stop()
		expect(r, "quota", r.cgroupFile(batch, "cpu.max"), "600000 100000")
		expect(r, "idle", r.cgroupFile(batch, "cpu.idle"), "1")
	})
}

func TestAServiceForbidsLending(t *testing.T) {
	r := newRig(t)
	r.runPod(objects.ReclaimedPod("selfish", "100", "1Gi").Annotation(report.LendAnnotation, "false"), use{})
	r.start(allPlugins)
	r.run(period)
	r.wantEvicted()

	web := r.AddPod(objects.OnlinePod("web", "1", "1Gi").On(nodeName).Annotation(report.LendAnnotation, "false"))
	r.run(period)
	r.wantEvicted("selfish/30")
	r.wantOffer(0, 0)
	expect(r, "reasons", r.terms().Withheld, []report.WithholdReason{report.ForbiddenByPod})
	r.DeletePod(web)
	r.run(period)
	expect(r, "reasons", r.terms().Withheld, nil)
}
