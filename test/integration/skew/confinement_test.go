package skew

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/test/fakenode"
	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestConfinement(t *testing.T) {
	t.Run("by default", func(t *testing.T) {
		e := testenv.NewCluster(t, cluster.Options{})
		checkConfinement(e, chart.Install(e, ""), 37)
	})
	for name, options := range map[string]cluster.Options{
		"without impersonation":       {APIServerFlags: []string{"--feature-gates=ConstrainedImpersonation=false"}},
		"without the Node authorizer": {Authorizers: "RBAC"},
	} {
		t.Run(name, func(t *testing.T) {
			e := testenv.NewCluster(t, options)
			release := chart.Install(e, "")
			e.AddNode("lone", objects.Native("16", "64Gi"))
			agent := runAgent(e, release, "lone")
			e.WaitLog(agent, "forbidden")
			agent.Kill()
			if _, err := e.Dynamic.Resource(report.Resource).Get(e.Ctx, "lone", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				t.Errorf("get the report of an agent that cannot evict: %v, want none", err)
			}
			release.Upgrade("agent: {confinement: policy}")
			checkConfinement(e, release, 35)
		})
	}
}

func TestTheControllerCannotChangeAQuota(t *testing.T) {
	e := testenv.NewCluster(t, cluster.Options{})
	release := chart.Install(e, "{scheduler: {sharing: {enabled: true}}, controller: {baselines: false}}")
	e.Eventually(func() error { // Until the chart's CRD is served.
		_, err := e.Dynamic.Resource(sharing.Resource).Namespace("default").Create(e.Ctx, objects.ElasticQuota("default", objects.Native("1", ""), nil), metav1.CreateOptions{})
		return err
	})
	const quota = "/apis/scheduling.x-k8s.io/v1alpha1/namespaces/default/elasticquotas/default"
	controller := callAs(e, "controller", release.Component("controller").Token, "")
	controller.mayNot("nothing of an ElasticQuota but", patch(quota, `{"spec": {"min": {"cpu": "2"}}}`), patch(quota, `{"spec": null}`),
		patch(quota, `{"metadata": {"annotations": {"example.com/other": "x"}}}`), patch(quota, `{"metadata": {"finalizers": ["example.com/x"]}}`))
	controller.may(patch(quota, `{"metadata": {"annotations": {"`+sharing.RecordAnnotation+`": "x"}}}`), patch(quota+"/status", `{"status": {"used": {"cpu": "1"}}}`))
}

// checkConfinement checks what SECURITY.md promises for this version.
func checkConfinement(e *testenv.Env, release *chart.Release, minor uint) {
	for _, node := range []string{"a", "b"} {
		e.AddNode(node, objects.Native("16", "64Gi"))
		e.Lend(node, objects.Lent("0", "0"))
		e.AddPod(objects.OnlinePod("on-"+node, "1", "1Gi").On(node).Running().With(markReady))
	}
	e.AddPod(objects.Pod("unbound").Scheduler("none"))
	checkPodWriters(e, release, minor)
	if minor >= 30 {
		checkAgentIsConfined(e, release, minor >= 36)
		checkAgentEvicts(e, release)
	} else {
		// The plain manifests pass this on every version.
		checkAgentEvicts(e, release, "--confinement=policy")
	}
}

func markReady(pod *v1.Pod) {
	pod.Status.Phase = v1.PodRunning
	pod.Status.Conditions = append(pod.Status.Conditions, v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionTrue})
}

// A call is one request. The API server judges a dry run as it does any other, and changes nothing.
type call struct{ method, path, body string }

type caller struct {
	*testenv.Env
	name   string
	client rest.Interface
}

func callAs(e *testenv.Env, name, token, impersonate string) caller {
	config := rest.CopyConfig(e.Config)
	config.BearerToken, config.Impersonate.UserName = token, impersonate
	return caller{e, name, kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient()}
}

func (c caller) try(call call) error {
	request := c.client.Verb(call.method).RequestURI(call.path)
	if call.method != http.MethodGet {
		request.Param("dryRun", metav1.DryRunAll)
	}
	if call.body != "" {
		request.Body([]byte(call.body)).SetHeader("Content-Type", "application/json")
	}
	if call.method == http.MethodPatch {
		request.SetHeader("Content-Type", string(types.MergePatchType))
	}
	return request.Do(c.Ctx).Error()
}

// may and mayNot wait, as new roles and policies take a moment to hold.
func (c caller) may(calls ...call) {
	c.T.Helper()
	for _, call := range calls {
		c.Eventually(func() error {
			if err := c.try(call); err != nil {
				return fmt.Errorf("%s: %v: %w", c.name, call, err)
			}
			return nil
		})
	}
}

// mayNot wants a refusal with that reason, as a fault in a policy would refuse too.
func (c caller) mayNot(reason string, calls ...call) {
	c.T.Helper()
	for _, call := range calls {
		c.Eventually(func() error {
			if err := c.try(call); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), reason) {
				return fmt.Errorf("%s: %v gives %v, want it forbidden with %q", c.name, call, err, reason)
			}
			return nil
		})
	}
}

const (
	podsPath    = "/api/v1/namespaces/default/pods/"
	reportsPath = "/apis/node.katalyst.kubewharf.io/v1alpha1/customnoderesources"
	noRight     = "cannot "
)

func patch(path, body string) call { return call{http.MethodPatch, path, body} }

func checkPodWriters(e *testenv.Env, release *chart.Release, minor uint) {
	const status = podsPath + "on-a/status"
	annotate := func(key, value string) call {
		return patch(status, fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, key, value))
	}
	for name, key := range map[string]string{"scheduler": "godel.bytedance.com/nominated-node", "controller": "spd.katalyst.kubewharf.io/name"} {
		program := callAs(e, name, release.Component(name).Token, "")
		program.mayNot(noRight, patch(podsPath+"on-a", `{"spec": {"containers": [{"name": "c0", "image": "another"}]}}`))
		if name == "controller" && minor >= 30 {
			program.mayNot("nothing of a pod but", annotate("example.com/other", `"x"`),
				patch(status, `{"metadata": {"labels": {"app": "x"}}}`),
				patch(status, `{"metadata": {"finalizers": ["example.com/x"]}}`),
				patch(status, `{"status": {"phase": "Failed"}}`))
		}
		program.may(annotate(key, `"x"`), annotate(key, "null"))
	}
}

func checkAgentIsConfined(e *testenv.Env, release *chart.Release, impersonates bool) {
	const notItsOwn = "may write only what belongs to that node"
	const others = `{"key": "example.com/gpu", "effect": "NoSchedule"}, {"key": "node.katalyst.kubewharf.io/Old", "effect": "NoExecute"}`
	taint := func(node, taints string) call {
		return patch("/api/v1/nodes/"+node, `{"spec": {"taints": [`+taints+`]}}`)
	}
	for _, node := range []string{"a", "b"} {
		_, err := e.Client.CoreV1().Nodes().Patch(e.Ctx, node, types.MergePatchType, []byte(taint(node, others).body), metav1.PatchOptions{})
		e.Must(err)
	}
	createReport := func(node string) call {
		return call{http.MethodPost, reportsPath, `{"apiVersion": "node.katalyst.kubewharf.io/v1alpha1", "kind": "CustomNodeResource", "metadata": {"name": "` + node + `"}}`}
	}
	writesAbout := func(node string) []call {
		return []call{
			patch(reportsPath+"/"+node, `{"metadata": {"annotations": {"ebb.sh/heartbeat": "x"}}}`),
			patch(reportsPath+"/"+node+"/status", `{"status": {"topologyPolicy": "BestEffortPodLevel"}}`),
			taint(node, others+`, {"key": "node.katalyst.kubewharf.io/Disk", "effect": "NoSchedule"}`),
			{http.MethodPost, "/api/v1/namespaces/default/events", `{"metadata": {"name": "e"}, "involvedObject": {"namespace": "default"}, "source": {"host": "` + node + `"}}`},
		}
	}
	token := release.Agent("a").Token
	agent := callAs(e, "the agent of a", token, "")
	agent.mayNot(notItsOwn, append(writesAbout("b"), createReport("new"))...)
	agent.may(writesAbout("a")...)
	callAs(e, "an agent without a report", release.Agent("new").Token, "").may(createReport("new"))
	callAs(e, "a token of no pod", release.Component("agent").Token, "").mayNot("the token of one of its pods", writesAbout("a")...)
	agent.mayNot("nothing of a Node but",
		patch("/api/v1/nodes/a", `{"metadata": {"labels": {"role": "control-plane"}}}`),
		patch("/api/v1/nodes/a", `{"metadata": {"labels": null}}`),
		patch("/api/v1/nodes/a", `{"metadata": {"annotations": {"x": "y"}}}`),
		patch("/api/v1/nodes/a", `{"metadata": {"ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]}}`),
		patch("/api/v1/nodes/a", `{"spec": {"unschedulable": true}}`),
		taint("a", ""),
		taint("a", others+`, {"key": "example.com/more", "effect": "NoSchedule"}`),
		taint("a", others+`, {"key": "node.katalyst.kubewharf.io/Disk", "effect": "NoExecute"}`))
	agent.mayNot(noRight, patch("/api/v1/nodes/a/status", `{"status": {"conditions": []}}`), call{http.MethodDelete, reportsPath + "/b", ""})

	evict := func(pod string) call {
		return call{http.MethodPost, podsPath + pod + "/eviction", `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "` + pod + `"}}`}
	}
	remove := func(pod string) call { return call{http.MethodDelete, podsPath + pod, ""} }
	mark := func(pod string) call {
		return patch(podsPath+pod+"/status", `{"status": {"message": "x"}}`)
	}
	if !impersonates {
		agent.mayNot(notItsOwn, remove("on-b"), remove("unbound"), mark("on-b"))
		agent.mayNot("only to charge", evict("on-b"), evict("unbound"))
		agent.mayNot("nothing of a pod but", mark("on-a"),
			patch(podsPath+"on-a/status", `{"metadata": {"labels": {"app": "x"}}}`), patch(podsPath+"on-a/status", `{"status": {"conditions": []}}`))
		agent.may(remove("on-a"))
		checkChargeRemovesNoPod(agent)
		return
	}
	list := func(selector string) call { return call{http.MethodGet, "/api/v1/pods?fieldSelector=" + selector, ""} }
	own := []call{list("spec.nodeName=a"), evict("on-a"), remove("on-a"), mark("on-a")}
	foreign := []call{list(""), list("spec.nodeName=b"), evict("on-b"), evict("unbound"), remove("on-b"), mark("on-b"), {http.MethodGet, "/api/v1/nodes", ""}}
	agent.mayNot(noRight, slices.Concat(own, foreign)...)
	callAs(e, "the agent of a, as b", token, "system:node:b").mayNot("impersonate", foreign...)
	node := callAs(e, "the agent of a, as a", token, "system:node:a")
	node.may(own...)
	node.mayNot("", foreign...)
	// Its kubelet could do these.
	node.mayNot("impersonate", patch("/api/v1/nodes/a", `{"metadata": {"labels": {"x": "y"}}}`), call{http.MethodGet, "/api/v1/namespaces/default/secrets/any", ""})
}

// checkChargeRemovesNoPod makes the one eviction that the policy admits, for real, of pods in each state that the API server tells apart.
func checkChargeRemovesNoPod(agent caller) {
	agent.addBudget("spared", 3)
	for name, state := range map[string]func(*v1.Pod){
		"ready": markReady, "unready": func(p *v1.Pod) { p.Status.Phase = v1.PodRunning }, "pending": func(*v1.Pod) {},
	} {
		pod := agent.AddPod(objects.Pod(name).Label("app", "spared").On("b").With(state))
		err := agent.client.Post().AbsPath(podsPath, name, "eviction").SetHeader("Content-Type", "application/json").Body(fmt.Appendf(nil,
			`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}, "deleteOptions": {"preconditions": {"uid": "only-charge-the-budget", "resourceVersion": %q}}}`,
			name, pod.ResourceVersion)).Do(agent.Ctx).Error()
		if now := agent.Current(pod); !apierrors.IsConflict(err) || now.ResourceVersion != pod.ResourceVersion {
			agent.T.Errorf("charging for the %s pod gives %v, and leaves it as %v", name, err, now)
		}
	}
}

// addBudget covers the pods with this app label.
func (c caller) addBudget(app string, allowed int32) {
	c.Must(c.Apply(c.Ctx, fmt.Sprintf(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: 1, selector: {matchLabels: {app: %[1]s}}}}`, app)))
	_, err := c.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Patch(c.Ctx, app, types.MergePatchType,
		fmt.Appendf(nil, `{"status": {"observedGeneration": 1, "disruptionsAllowed": %d, "currentHealthy": %d, "desiredHealthy": 1}}`, allowed, allowed+1), metav1.PatchOptions{}, "status")
	c.Must(err)
}

// runAgent runs the release's agent on a simulated node, with the pods that are bound to it.
func runAgent(e *testenv.Env, release *chart.Release, node string, flags ...string) *cluster.Agent {
	sim, err := fakenode.New(fakenode.Machine{CPUs: 16, MemoryBytes: 64 * fakenode.Gi})
	e.Must(err)
	pods, err := e.Client.CoreV1().Pods(metav1.NamespaceDefault).List(e.Ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	e.Must(err)
	for i := range pods.Items {
		e.Must(sim.SetPod(&pods.Items[i], fakenode.Use{MilliCPU: 100, MemoryBytes: fakenode.Gi / 2}))
	}
	ctx, cancel := context.WithCancel(e.Ctx)
	simulated := make(chan error, 1)
	go func() { simulated <- sim.Run(ctx, 50*time.Millisecond) }()
	e.T.Cleanup(func() { cancel(); e.Must(<-simulated); e.Must(sim.Close()) })

	component := release.Agent(node)
	agent, err := e.LaunchAgent(e.Ctx, slices.Concat(component.Args(map[string]string{"NODE_NAME": node}), sim.AgentFlags(), flags,
		[]string{"--kubeconfig=" + component.Kubeconfig, "--sample-period=300ms", "--eviction-manager-sync-period=300ms"})...)
	e.Must(err)
	e.Own(agent.Process)
	return agent
}

// checkAgentEvicts has the real agent clear its node of two pods, whose budget lets one go.
func checkAgentEvicts(e *testenv.Env, release *chart.Release, flags ...string) {
	e.AddNode("c", objects.Native("16", "64Gi"))
	caller{Env: e}.addBudget("pair", 1)
	e.AddPod(objects.OnlinePod("jealous", "1", "1Gi").Annotation(report.LendAnnotation, "false").On("c").Running().With(markReady))
	var pair []*v1.Pod
	for _, name := range []string{"first", "second"} {
		pair = append(pair, e.AddPod(objects.ReclaimedPod(name, "100", "1Gi").Label("app", "pair").On("c").Running().With(markReady)))
	}
	agent := runAgent(e, release, "c", flags...)
	defer agent.Kill()

	gone := -1
	e.Eventually(func() error {
		if gone = slices.IndexFunc(pair, func(p *v1.Pod) bool { return len(e.Events(p, "EvictCreated")) > 0 }); gone < 0 {
			return fmt.Errorf("neither %s nor %s is evicted", pair[0].Name, pair[1].Name)
		}
		return nil
	})
	e.WaitEvent(pair[1-gone], "EvictFailed", "disruption budget")
	evicted, spared := e.Current(pair[gone]), e.Current(pair[1-gone])
	if _, mark := podutil.GetPodCondition(&evicted.Status, v1.DisruptionTarget); mark == nil || evicted.DeletionTimestamp == nil {
		e.T.Errorf("the evicted pod is not marked and terminating: %v", evicted)
	}
	if spared.ResourceVersion != pair[1-gone].ResourceVersion {
		e.T.Errorf("the pod that its budget holds has changed: %v", spared)
	}
	budget, err := e.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Get(e.Ctx, "pair", metav1.GetOptions{})
	e.Must(err)
	if _, charged := budget.Status.DisruptedPods[evicted.Name]; !charged || budget.Status.DisruptionsAllowed != 0 {
		e.T.Errorf("the budget is not charged for %s: %+v", evicted.Name, budget.Status)
	}
	e.Eventually(func() error {
		_, err := e.Dynamic.Resource(report.Resource).Get(e.Ctx, "c", metav1.GetOptions{})
		return err
	})
	chart.CheckNothingForbidden(e, agent)
}
