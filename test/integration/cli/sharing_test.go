package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/cli/explain"
	"github.com/ebb-scheduler/ebb/internal/cli/simulate"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

// configWith returns the tests' config with more plugins.
func configWith(plugins ...string) string {
	return strings.Replace(config, "Coscheduling", "Coscheduling\n      - name: "+strings.Join(plugins, "\n      - name: "), 1)
}

var sharingConfig = configWith("CapacityScheduling")

func quotaOf(namespace, name, spec string) string {
	spec = strings.ReplaceAll(spec, "lentCPU", string(resources.ReclaimedMilliCPU))
	return fmt.Sprintf("---\n{apiVersion: scheduling.x-k8s.io/v1alpha1, kind: ElasticQuota, metadata: {namespace: %s, name: %s}, spec: {%s}}\n", namespace, name, spec)
}

// putQuota stores an ElasticQuota until the test ends.
func (u *user) putQuota(namespace, name, spec string) {
	u.Must(u.InstallCRDOf(u.Ctx, sharing.Resource))
	u.inNamespace(namespace, objects.Pod(""))
	u.Must(u.Apply(u.Ctx, quotaOf(namespace, name, spec)))
	u.T.Cleanup(func() {
		_ = u.Dynamic.Resource(sharing.Resource).Namespace(namespace).Delete(context.Background(), name, metav1.DeleteOptions{})
	})
}

// liveAndSaved returns the flags that ask the cluster, and a snapshot of it as it is now.
func (u *user) liveAndSaved() []string {
	u.write("saved.yaml", u.want("snapshot", 0).stdout)
	return []string{"", " --snapshot saved.yaml"}
}

// fillWith has a namespace hold all of a node's 8 lent cores.
func (u *user) fillWith(namespace string) {
	u.addReportingNode(objects.CNR("n", objects.Lent("8k", "32Gi")), 0, "")
	for i := range 4 {
		u.AddPod(u.inNamespace(namespace, running(objects.ReclaimedPod(fmt.Sprint(namespace, "-", i), "2k", "1Gi").Priority(-100), "n")))
	}
}

func TestWhoHoldsLentCapacityWithoutSharing(t *testing.T) {
	u := newUser(testenv.New(t))
	u.fillWith("a")
	u.AddPod(u.inNamespace("b", objects.ReclaimedPod("b-0", "2k", "1Gi").Priority(-100)))
	u.want("top --by namespace", 0, "a 4 █████ 100% 8/8", "could not be read")

	u.install(config)
	u.putQuota("a", "q", "max: {lentCPU: 1k}")
	u.without(u.want("top --by namespace", 0, "a 4 █████ 100% 8/8 █░░░░ 12% 4Gi/32Gi -", "b 0 ░░░░░ 0% 0/8 ░░░░░ 0% 0/32Gi 1 pod: 2 cpu, 1Gi",
		"TOTAL 4 █████ 100% 8/8", "scheduler.sharing.enabled"), "SHARE")
	u.want("explain -n b b-0", 0, "does not fit", "Who holds the lent capacity", "b 0", "a 4 █████ 100% 8/8", "scheduler.sharing.enabled")
	u.want("check", 0, "ElasticQuotas that ebb ignores, as no profile enables CapacityScheduling: 1 a/q")
}

func TestANamespaceTakesBackItsShare(t *testing.T) {
	u := newUser(testenv.New(t))
	u.install(sharingConfig)
	u.fillWith("a")
	u.putQuota("b", "q", "min: {lentCPU: 4k}, max: {lentCPU: 6k}")
	u.write("job.yaml", workloadOf("Job", "j", "parallelism: 4", "2", `ebb.sh/reclaimed: "true"`, ""))
	u.write("capped.yaml", quotaOf("b", "q", "max: {lentCPU: 2k}"))
	for _, from := range u.liveAndSaved() {
		u.want("simulate -n b -f job.yaml"+from, 1, "3 of 4 pods fit, preempting 3 pods", "would exceed its max", "for b/j-0, as its namespace is above its share")
		u.want("simulate -n b -f job.yaml -f capped.yaml"+from, 1, "1 of 4 pods fit, preempting 1 pod")
		u.want("simulate -n c -f job.yaml"+from, 1, "2 of 4 pods fit, preempting 2 pods", "within their namespace's share")
	}

	pod := u.AddPod(u.inNamespace("b", objects.ReclaimedPod("b-0", "2k", "1Gi").Priority(-100)))
	var told explain.Explanation
	for _, from := range u.liveAndSaved() {
		u.want("top --by namespace"+from, 0, "SHARE GUARANTEE MAX", "a 4 █████ 100% 8/8", "6 cpu, 4Gi - -", "b 0", "1 pod: 2 cpu, 1Gi 2 cpu, 1Gi 4 cpu, 16Gi 6 cpu")
		u.want("explain -n b b-0"+from, 0, "would go to n after preempting 1 pod", "Victims a/a-", "above its share", "b holds nothing, and its share is about 2 cpu, 1Gi.")
		told = decode[explain.Explanation](u, u.want("explain -n b b-0 -o json"+from, 0))
	}

	u.Scheduler(sharingConfig)
	victim := u.waitTerminating("a", 1)[0]
	if want := told.Preemption.Victims[0].Pod; "a/"+victim.Name != want {
		t.Fatalf("the scheduler evicted %s, and explain had said %s", victim.Name, want)
	}
	u.Eventually(func() error {
		if u.Current(pod).Status.NominatedNodeName == "" {
			return errors.New("the pod is not nominated yet")
		}
		return nil
	})
	u.want("explain -n b b-0", 0, "will go to n once the pods that are terminating there have stopped")
	u.DeletePod(&victim)
	u.WaitBound(pod)
}

func TestASimulatedTypingErrorRaisesNobodysGuarantee(t *testing.T) {
	u := newUser(testenv.New(t))
	u.install(sharingConfig)
	u.fillWith("c")
	u.putQuota("a", "q", "min: {lentCPU: 4k}")
	u.putQuota("b", "q", "min: {lentCPU: 8k}")
	u.write("job.yaml", workloadOf("Job", "j", "parallelism: 4", "2", `ebb.sh/reclaimed: "true"`, ""))
	u.write("typo.yaml", quotaOf("a", "q", "min: {lentCPU: -4k}"))
	u.write("none.yaml", quotaOf("a", "q", "min: {lentCPU: 0}"))
	for _, from := range u.liveAndSaved() {
		u.want("simulate -n b -f job.yaml"+from, 1, "3 of 4 pods fit, preempting 3 pods")
		u.want("simulate -n b -f job.yaml -f typo.yaml"+from, 1, "3 of 4 pods fit, preempting 3 pods")
		u.want("simulate -n b -f job.yaml -f none.yaml"+from, 0, "4 of 4 pods fit, preempting 4 pods")
	}
}

func (u *user) waitTerminating(namespace string, count int) (going []v1.Pod) {
	u.Eventually(func() error {
		pods, err := u.Client.CoreV1().Pods(namespace).List(u.Ctx, metav1.ListOptions{})
		u.Must(err)
		if going = slices.DeleteFunc(pods.Items, func(p v1.Pod) bool { return p.DeletionTimestamp == nil }); len(going) != count {
			return fmt.Errorf("%d pods are terminating, want %d", len(going), count)
		}
		return nil
	})
	return going
}

func TestSimulatedNamespacesTakeTurns(t *testing.T) {
	u := newUser(testenv.New(t))
	u.install(sharingConfig)
	u.addReportingNode(objects.CNR("n", objects.Lent("8k", "32Gi")), 0, "")
	job := workloadOf("Job", "j", "parallelism: 8", "1", `ebb.sh/reclaimed: "true"`, "")
	u.write("jobs.yaml", strings.Replace(job, "{name: j}", "{name: j, namespace: a}", 1)+strings.Replace(job, "{name: j}", "{name: j, namespace: b}", 1))
	got := decode[simulate.Simulation](u, u.want("simulate -f jobs.yaml -o json", 1))
	if a, b := got.Workloads[0].Fit, got.Workloads[1].Fit; a != 4 || b != 4 || len(got.Victims) > 0 {
		t.Errorf("a gets %d and b %d with the victims %v, want 4 each and none", a, b, got.Victims)
	}

	// The higher priority goes first and takes it all, but does not keep it.
	early := workloadOf("Job", "j", "parallelism: 8", "1", `ebb.sh/reclaimed: "true"`, "priorityClassName: early")
	u.write("jobs.yaml", "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: early}, value: -20}\n"+
		strings.Replace(early, "{name: j}", "{name: j, namespace: a}", 1)+job)
	u.without(u.want("simulate -f jobs.yaml", 1, "8 of 16 pods fit.", "a/j: 4 of 8 fit", "would be preempted for the namespace default", "default/j: 4 of 8 fit"), "Preempted")
}

func TestQuotasThatRefuseAPod(t *testing.T) {
	u := newUser(testenv.New(t))
	u.install(sharingConfig)
	u.fillWith("a")
	u.putQuota("a", "q", "max: {lentCPU: 8k}")
	u.putQuota("a", "second", "max: {lentCPU: 100k}")
	u.putQuota("b", "q", "min: {cpu: 2}")
	u.putQuota("c", "q", "min: {cpu: 2}, max: {cpu: 8}")
	u.putQuota("d", "typo", "min: {cpu: -1}")
	u.AddPod(u.inNamespace("c", running(objects.OnlinePod("db", "4", ""), "n")))
	pods := map[*v1.Pod][]string{
		u.AddPod(u.inNamespace("a", batchPod("p"))):                   {"ElasticQuota q would exceed its max", "Who holds the lent capacity", "a 4"},
		u.AddPod(u.inNamespace("b", objects.OnlinePod("p", "3", ""))): {"has no unused min of cpu to borrow", "b q cpu 0 cpu 2 -", "c q cpu 4 cpu 2 cpu 8"},
		u.AddPod(u.inNamespace("d", objects.Pod("p"))):                {"ElasticQuota typo is invalid: spec.min"},
	}
	for _, from := range u.liveAndSaved() {
		for pod, want := range pods {
			u.want("explain p -n "+pod.Namespace+from, 0, append([]string{"does not fit"}, want...)...)
		}
		u.want("check"+from, 1, "3 ElasticQuotas in force", "error invalid ElasticQuotas", "d/typo spec.min", "a/second the older q applies")
	}
	u.Scheduler(sharingConfig)
	for pod := range pods {
		u.WaitRejected(pod, decode[explain.Explanation](u, u.want("explain p -o json -n "+pod.Namespace, 0)).Message)
	}
}

func TestQuotasThatCannotBeSeenAreNotTakenForNone(t *testing.T) {
	u := newUser(testenv.New(t))
	u.install(sharingConfig)
	u.AddNode("n", objects.Native("4", "8Gi"))
	u.AddPod(objects.Pod("p"))
	u.write("sharing.yaml", sharingConfig)
	u.write("released.yaml", u.File("test/integration/manual/testdata/cluster.yaml"))
	u.want("explain train --snapshot released.yaml --config sharing.yaml", 0, "does not fit", "the snapshot was saved without elasticquotas")

	u.Must(u.Apply(u.Ctx, strings.Replace(u.File("manifests/examples/reader-rbac.yaml"), "elasticquotas", "nothing", 1)))
	u.Eventually(func() error {
		if r := u.run("explain", "p"); r.code != 2 {
			return errors.New(r.stdout)
		}
		return nil
	})
	u.want("explain p", 2, `grant "list", in all namespaces, on elasticquotas.scheduling.x-k8s.io, which CapacityScheduling reads`)
	u.want("explain p --config config.yaml", 0, "fits")
	u.want("check", 1, "no node reports", "warning elasticquotas.scheduling.x-k8s.io were not checked")
}

func TestAGangTakesBackItsShareWholeOrNotAtAll(t *testing.T) {
	u := newUser(testenv.New(t))
	u.install(sharingConfig)
	u.fillWith("a")
	for name, size := range map[string]int{"half": 2, "most": 3} {
		u.write(name+".yaml", podGroup(name, size)+workloadOf("Job", name, fmt.Sprint("parallelism: ", size), "2", `ebb.sh/reclaimed: "true", `+gang.Label+": "+name, ""))
	}
	u.want("simulate -f half.yaml", 0, "2 of 2 pods fit, preempting 2 pods", "above its share")
	u.without(u.want("simulate -f most.yaml", 1, "0 of 3 pods fit"), "Preempted")

	u.Must(u.Apply(u.Ctx, podGroup("g", 2)))
	for _, name := range []string{"g-0", "g-1"} {
		u.AddPod(objects.ReclaimedPod(name, "2k", "1Gi").Priority(-100).In("g"))
	}
	u.without(u.want("explain podgroup/g", 0, "after preempting 2 pods", "above its share", "default holds nothing, and its share is about 4 cpu"), "room is kept")
	u.putQuota(metav1.NamespaceDefault, "q", "max: {lentCPU: 3k}")
	u.want("explain podgroup/g", 0, "does not fit", "ElasticQuota q would exceed its max", "Who holds the lent capacity", "2 pods: 4 cpu, 2Gi 3 cpu, 2Gi nothing 3 cpu")
}
