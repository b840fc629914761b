package chart

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

var ofTheChart = metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=ebb"}

// checkProbes checks the port against the default, as the scheduler under test listens on another.
func checkProbes(e *testenv.Env, container v1.Container, scheduler *cluster.Scheduler) {
	port := container.Ports[0]
	for _, probe := range []*v1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		get := probe.HTTPGet
		if get.Scheme != v1.URISchemeHTTPS || get.Port.StrVal != port.Name || port.ContainerPort != schedulerconfig.DefaultKubeSchedulerPort {
			e.T.Errorf("the probe %v and the port %v do not reach the scheduler", get, port)
		}
		_, err := scheduler.Get(e.Ctx, get.Path)
		e.Must(err)
	}
	_, err := scheduler.Get(e.Ctx, "/metrics")
	e.Must(err)
}

func checkRestricted(e *testenv.Env, template v1.PodTemplateSpec) {
	e.Must(e.Apply(e.Ctx, `
apiVersion: v1
kind: Namespace
metadata:
  name: restricted
  labels: {pod-security.kubernetes.io/enforce: restricted}`))
	admit := func() error {
		pod := &v1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Name = "scheduler"
		_, err := e.Client.CoreV1().Pods("restricted").Create(e.Ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
	e.Must(admit())
	if !*template.Spec.Containers[0].SecurityContext.ReadOnlyRootFilesystem {
		e.T.Error("the root file system is writable")
	}

	template.Spec.SecurityContext = nil
	if err := admit(); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		e.T.Errorf("a pod without the security context gives %v, want the check to refuse it", err)
	}
}

// checkStaysUp checks what keeps a replica of each Deployment running through drains and on full clusters.
func checkStaysUp(e *testenv.Env) {
	quota, err := e.Client.CoreV1().ResourceQuotas(chart.Namespace).Get(e.Ctx, "ebb-critical-pods", metav1.GetOptions{})
	e.Must(err)
	for _, name := range []string{"ebb-scheduler", "ebb-controller"} {
		deployment, err := e.Client.AppsV1().Deployments(chart.Namespace).Get(e.Ctx, name, metav1.GetOptions{})
		e.Must(err)
		budget, err := e.Client.PolicyV1().PodDisruptionBudgets(chart.Namespace).Get(e.Ctx, name, metav1.GetOptions{})
		e.Must(err)
		pod := deployment.Spec.Template
		spread := pod.Spec.TopologySpreadConstraints[0]
		for want, has := range map[string]bool{
			"two replicas":          *deployment.Spec.Replicas == 2,
			"a spread over nodes":   spread.TopologyKey == v1.LabelHostname && selects(spread.LabelSelector.MatchLabels, pod.Labels),
			"a budget of one":       budget.Spec.MaxUnavailable.IntValue() == 1 && selects(budget.Spec.Selector.MatchLabels, pod.Labels),
			"the critical class":    pod.Spec.PriorityClassName == "system-cluster-critical",
			"a quota for its class": slices.Contains(quota.Spec.ScopeSelector.MatchExpressions[0].Values, pod.Spec.PriorityClassName),
			"the default scheduler": pod.Spec.SchedulerName == v1.DefaultSchedulerName,
		} {
			if !has {
				e.T.Errorf("%s lacks %s", name, want)
			}
		}
	}
}

func checkNoWildcards(e *testenv.Env) {
	clusterRoles, err := e.Client.RbacV1().ClusterRoles().List(e.Ctx, ofTheChart)
	e.Must(err)
	roles, err := e.Client.RbacV1().Roles(chart.Namespace).List(e.Ctx, ofTheChart)
	e.Must(err)
	if len(clusterRoles.Items) == 0 || len(roles.Items) == 0 {
		e.T.Fatal("the chart's roles were not found")
	}
	check := func(name string, lists ...[]string) {
		if slices.Contains(slices.Concat(lists...), "*") {
			e.T.Errorf("the role %s has a wildcard in %q", name, lists)
		}
	}
	for _, role := range clusterRoles.Items {
		for _, rule := range role.Rules {
			check(role.Name, rule.APIGroups, rule.Resources, rule.Verbs)
		}
	}
	for _, role := range roles.Items {
		for _, rule := range role.Rules {
			check(role.Name, rule.APIGroups, rule.Resources, rule.Verbs)
		}
	}
}
