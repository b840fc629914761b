// Package performance keeps `make bench` and `make scale` working. It judges no timing.
package performance

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/performance"
)

// tiny has ebb's program play the stock scheduler too, as it does under a stock profile.
func tiny(t *testing.T, out *strings.Builder, workloads ...string) performance.Options {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark reads /proc")
	}
	program, err := cluster.Program(t.Context(), "bin/kube-scheduler")
	if err != nil {
		t.Fatal(err)
	}
	return performance.Options{Workloads: workloads, Scale: 0.01, StockProgram: program, Out: out, Log: t.Output()}
}

func mustMatch(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("nothing matches %s in\n%s", pattern, output)
		}
	}
}

func TestBothSchedulersGetTheSameCluster(t *testing.T) {
	var out strings.Builder
	if err := performance.Speed(t.Context(), tiny(t, &out, "preempt")); err != nil {
		t.Fatal(err)
	}
	mustMatch(t, out.String(),
		`preempt: 20 nodes, 160 running pods, 3 queued`,
		`stock .* MiB +│ 3 `, `ebb .* MiB +│ 3 `,
		`stock: [1-9]\d* victims`, `ebb: [1-9]\d* victims, 0 over budget`,
		`target +│ >= 5 (met|MISSED)`)
}

func TestASchedulerThatOverfillsNodesGetsNoFigures(t *testing.T) {
	var out strings.Builder
	o := tiny(t, &out, "preempt")
	unfiltered := fmt.Sprintf(`#!/bin/sh
sed -i 's/^- schedulerName: .*/&\n  plugins: {filter: {disabled: [{name: "*"}]}}/' config-*.yaml
exec %q "$@"
`, o.StockProgram)
	o.Only, o.StockProgram = performance.Stock, filepath.Join(t.TempDir(), "unfiltered")
	if err := os.WriteFile(o.StockProgram, []byte(unfiltered), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := performance.Speed(t.Context(), o); err == nil || !strings.Contains(err.Error(), "over capacity") || out.Len() > 0 {
		t.Errorf("got error %v and output %q, want only an error that a node is over capacity", err, &out)
	}
}

func TestNewcomersAreBoundBehindABacklog(t *testing.T) {
	var out strings.Builder
	o := tiny(t, &out, "backlog")
	o.Scale = 0.005
	if err := performance.Scale(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	mustMatch(t, out.String(), `100 pods that fit none of 25 nodes`, `still +│ 2 of 2 `, `changing +│ 7 of 7 `, `a pod of the backlog was bound after`)
}

func TestSpreadAffinityAndVolumesTakeTheFastPath(t *testing.T) {
	for _, workload := range []string{"SchedulingPodAntiAffinity", "SchedulingCSIPVs", "production"} {
		var out strings.Builder
		o := tiny(t, &out, workload)
		o.Only = performance.Ebb
		if err := performance.Speed(t.Context(), o); err != nil {
			t.Fatal(err)
		}
		mustMatch(t, out.String(), `ebb: fast path: (15|30) hits\n`)
	}
}

func TestEachKindOfRefusalTakesTheFastPath(t *testing.T) {
	var out strings.Builder
	o := tiny(t, &out, "refusals")
	o.Only = performance.Ebb
	if err := performance.Scale(t.Context(), o); err != nil {
		t.Fatal(err)
	}
	mustMatch(t, out.String(), `(?s)^(\nrefusals-[a-z-]+: 10 pods that fit none of 50 nodes\n[^:]*ebb: fast path: \d+ hits\n){6}$`)
}
