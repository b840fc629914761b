package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// load type-checks a package that may import stand-ins for the metrics library.
func load(t *testing.T, body string) source {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod": "module k8s.io/component-base\ngo 1.26",
		"metrics/metrics.go": `package metrics
			type CounterOpts struct{ Namespace, Name, Help string }
			type Desc struct{}
			const Key = "example.com/imported"
			func NewCounterVec(*CounterOpts, []string) int { return 0 }
			func NewDesc(name, help string, labels []string) *Desc { return nil }`,
		"apis/config/v1/code.go": "package v1\nimport \"k8s.io/component-base/metrics\"\nvar _ metrics.Desc\n" + body,
	} {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	s, err := loadSource(dir, "./apis/...")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantErrors(t *testing.T, err error, parts ...string) {
	t.Helper()
	lines := strings.Split(fmt.Sprint(err), "\n")
	if err == nil || !slices.EqualFunc(lines, parts, strings.Contains) {
		t.Errorf("got the errors %q, want %q", lines, parts)
	}
}

func TestAMetricIsFoundOrFails(t *testing.T) {
	metrics, err := findMetrics(load(t, `const prefix = "ebb"
		var _ = metrics.NewCounterVec(&metrics.CounterOpts{Namespace: prefix, Name: "a_total", Help: "A."}, []string{"x", "y"})
		var _ = metrics.NewDesc("ebb_b", "B.", nil)
		func byName(name string) { metrics.NewCounterVec(&metrics.CounterOpts{Namespace: prefix, Name: name, Help: "C."}, nil) }
		func byLabels(labels []string) { metrics.NewDesc("ebb_d", "D.", labels) }`))
	if got, want := fmt.Sprint(metrics), "[{ebb_a_total counter A. [x y]} {ebb_b gauge B. []}]"; got != want {
		t.Errorf("found %s, want %s", got, want)
	}
	wantErrors(t, err, "code.go:7", "code.go:8")
}

func TestAKeyIsDescribedOrFails(t *testing.T) {
	found := keysInCode(load(t, `const prefix = "example.com/"
		var podLabels map[string]string
		var _ = []string{prefix + "joined", metrics.Key, podLabels["bare"], "example.com/v1", "example.com/known", "no key"}`))
	c := catalogue{Others: []string{".*/v1"}, Sections: []keySection{{Tenants: true, Keys: []key{{Key: "example.com/known"}, {Key: "example.com/gone"}}}}}
	wantErrors(t, c.check(found, "`example.com/gone`"),
		"SECURITY.md does not say what a tenant can do with example.com/known", "has example.com/gone",
		"describe bare", "describe example.com/imported", "describe example.com/joined")
}

func TestAValueIsDescribedOrFails(t *testing.T) {
	groups, err := readValues([]byte(`
a:
  # Above.
  size: 1 # Beside.
  bare: x
  unknown: 2 # Known only here.
`), []byte(`{
		"definitions": {"component": {}, "size": {"type": "integer", "minimum": 0, "maximum": 9}},
		"properties": {"a": {"properties": {"size": {"$ref": "#/definitions/size"}, "bare": {}}, "patternProperties": {"^(hidden)Key$": {}}}}}`))
	if got, want := groups[0].values[0], (value{"a.size", "integer, 0 to 9", "1", "Above. Beside."}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	wantErrors(t, err, "values.yaml lacks a.hiddenKey", "give a.bare a comment", "values.schema.json lacks a.unknown")
}

func TestAFlagIsReadOrFails(t *testing.T) {
	const text = `Available Commands:
  help        Help about any command
  top         Show nodes

Misc flags:

  -h, --help                     help for it
  -o, --output string            One
                                 more line. (default "a b")
      --version version[=true]   Print it.
      --wait                     Wait (long). (default true)
`
	h, err := parseHelp(text)
	want := `{[{"Misc" [{"--output" "-o" "string" "One more line." "a b"} {"--version" "" "version" "Print it." ""} {"--wait" "" "" "Wait (long)." "true"}]}] [["top" "Show nodes"]]}`
	if got := fmt.Sprintf("%q", h); err != nil || got != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
	_, err = parseHelp(text + "  -single-dash\n")
	wantErrors(t, err, "cannot read the flag")
}
