package chart

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

const allMonitoring = "{serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}, grafanaDashboard: {enabled: true}}"

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Record      string            `json:"record,omitempty"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type query struct{ Expr, LegendFormat string }

type panel struct {
	Title   string
	Targets []query
}

// monitoring is the chart's PrometheusRule and dashboard.
type monitoring struct {
	rule struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              ruleFile `json:"spec"`
	}
	configMap v1.ConfigMap
	dashboard struct{ Panels []panel }
}

func renderMonitoring(e *testenv.Env, values string) (m monitoring) {
	e.T.Helper()
	manifests, err := chart.Render(e.T, values, "--show-only=templates/monitoring/dashboard.yaml", "--show-only=templates/monitoring/alerts.yaml")
	e.Must(err)
	dashboard, alerts, _ := strings.Cut(manifests, "\n---\n")
	e.Must(yaml.UnmarshalStrict([]byte(dashboard), &m.configMap))
	e.Must(json.Unmarshal([]byte(m.configMap.Data["ebb.json"]), &m.dashboard))
	e.Must(yaml.Unmarshal([]byte(alerts), &m.rule))
	if len(m.alerts()) == 0 || len(m.dashboard.Panels) == 0 {
		e.T.Fatalf("there are no alerts or no panels in:\n%s", manifests)
	}
	return m
}

func (m monitoring) alerts() (all []rule) {
	for _, group := range m.rule.Spec.Groups {
		all = append(all, group.Rules...)
	}
	return all
}

func TestMonitoringAndProtectionAreOptIn(t *testing.T) {
	manifests, err := chart.Render(t, "")
	testenv.New(t).Must(err)
	for _, part := range []string{"monitoring.coreos.com", "grafana", "protections"} {
		if strings.Contains(manifests, part) {
			t.Errorf("the default manifests have %q", part)
		}
	}
}

func TestEachAlertHasARunbook(t *testing.T) {
	e := testenv.New(t)
	var alerts, sections []string
	for _, alert := range renderMonitoring(e, allMonitoring).alerts() {
		_, anchor, _ := strings.Cut(alert.Annotations["runbook_url"], "/docs/monitoring.md#")
		alerts = append(alerts, anchor)
	}
	for line := range strings.Lines(strings.ToLower(e.File("docs/monitoring.md"))) {
		if name, ok := strings.CutPrefix(line, "### "); ok {
			sections = append(sections, strings.TrimSpace(name))
		}
	}
	if diff := cmp.Diff(alerts, sections); diff != "" {
		t.Errorf("(-alerts +sections):\n%s", diff)
	}
}

func TestMonitoringValues(t *testing.T) {
	m := renderMonitoring(testenv.New(t), `
scheduler: {enabled: false, name: default-scheduler}
controller: {enabled: false}
metricSelectors: {scheduler: '{job=~"kube-scheduler|a\\.b"}', agent: "job='agents',"}
prometheusRule: {enabled: true, labels: {release: "1"}, alertLabels: {team: batch}, disabledAlerts: [EbbAgentDown]}
grafanaDashboard: {enabled: true, namespace: grafana, labels: {dashboards: mine}, annotations: {folder: a}}`)
	alerts := m.alerts()
	has := func(name string) bool {
		return slices.ContainsFunc(alerts, func(r rule) bool { return r.Alert == name })
	}
	for what, holds := range map[string]bool{
		"the scheduler's selector":      alerts[0].Expr == `absent(up{job=~"kube-scheduler|a\\.b"} == 1)`,
		"the agent's selector":          strings.Contains(m.dashboard.Panels[1].Targets[1].Expr, `{job='agents',resource=`),
		"the rule's labels":             m.rule.Labels["release"] == "1",
		"the alerts' labels":            cmp.Equal(alerts[0].Labels, map[string]string{"severity": "critical", "team": "batch"}),
		"a disabled alert":              !has("EbbAgentDown") && has("EbbAgentCannotSample"),
		"a program that does not run":   !has("EbbControllerDown"),
		"the dashboard's place":         m.configMap.Namespace == "grafana" && m.configMap.Annotations["folder"] == "a",
		"labels that replace the usual": m.configMap.Labels["dashboards"] == "mine" && m.configMap.Labels["grafana_dashboard"] == "",
	} {
		if !holds {
			t.Errorf("%s: wrong in %+v", what, m)
		}
	}
}
