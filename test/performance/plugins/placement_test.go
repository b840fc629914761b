// Package plugins measures ebb's plugins beside upstream's.
package plugins

import (
	"context"
	"fmt"
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/pkg/plugins/balanced"
	"github.com/ebb-scheduler/ebb/pkg/plugins/fit"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/plugintest"
)

// A visit is what one plugin does for one pod on one node.
type visit struct {
	name string
	ours bool
	run  func(fwk.NodeInfo) *fwk.Status
}

// placementVisits returns 1,000 nodes of 30 pods, and visits whose cycles have begun.
func placementVisits(t testing.TB) ([]fwk.NodeInfo, []visit) {
	var nodes []fwk.NodeInfo
	var reports []*nodev1alpha1.CustomNodeResource
	for i := range 1000 {
		name := fmt.Sprint("node-", i)
		node := objects.NodeInfo(objects.Node(name, objects.Native("64", "256Gi")))
		for j := range 15 {
			node.AddPod(objects.OnlinePod(fmt.Sprint("online-", j), "2", "8Gi").Obj())
			node.AddPod(objects.ReclaimedPod(fmt.Sprint("batch-", j), "1k", "2Gi").Obj())
		}
		nodes = append(nodes, node)
		reports = append(reports, objects.CNR(name, objects.Lent("30k", "100Gi"), objects.Taint("t", v1.TaintEffectNoSchedule, qos.Dedicated)))
	}

	built := buildPlugins(t, plugintest.Handle(t, reports...))
	online, reclaimed := objects.OnlinePod("p", "2", "4Gi").Obj(), objects.ReclaimedPod("p", "2k", "4Gi").Obj()
	var visits []visit
	for _, c := range []struct {
		label, plugin string
		pod           *v1.Pod
	}{
		{"Fit/upstream", names.NodeResourcesFit, online},
		{"Fit/ebb-online", fit.Name, online},
		{"Fit/ebb-reclaimed", fit.Name, reclaimed},
		{"Balanced/upstream", names.NodeResourcesBalancedAllocation, online},
		{"Balanced/ebb-online", balanced.Name, online},
		{"Balanced/ebb-reclaimed", balanced.Name, reclaimed},
	} {
		ours := c.plugin == fit.Name || c.plugin == balanced.Name
		visits = append(visits, visitsOf(c.label, ours, built[c.plugin], c.pod, nodes)...)
	}
	return nodes, visits
}

// visitsOf begins a cycle for the pod, and returns the plugin's Filter and Score.
func visitsOf(label string, ours bool, plugin fwk.Plugin, pod *v1.Pod, nodes []fwk.NodeInfo) (visits []visit) {
	ctx, state := context.Background(), framework.NewCycleState()
	if pl, ok := plugin.(fwk.PreFilterPlugin); ok {
		pl.PreFilter(ctx, state, pod, nodes)
	}
	if pl, ok := plugin.(fwk.PreScorePlugin); ok {
		pl.PreScore(ctx, state, pod, nodes)
	}
	if pl, ok := plugin.(fwk.FilterPlugin); ok {
		visits = append(visits, visit{"Filter/" + label, ours, func(node fwk.NodeInfo) *fwk.Status { return pl.Filter(ctx, state, pod, node) }})
	}
	scorer := plugin.(fwk.ScorePlugin)
	return append(visits, visit{"Score/" + label, ours, func(node fwk.NodeInfo) *fwk.Status {
		_, status := scorer.Score(ctx, state, pod, node)
		return status
	}})
}

// buildPlugins builds the resource plugins with their default arguments.
func buildPlugins(t testing.TB, handle fwk.Handle) map[string]fwk.Plugin {
	ours := frameworkruntime.Registry{fit.Name: fit.New, balanced.Name: balanced.New}
	cfg, _, err := config.Parse([]byte(`
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- plugins: {multiPoint: {enabled: [{name: `+fit.Name+`}, {name: `+balanced.Name+`}]}}`), ours)
	if err != nil {
		t.Fatal(err)
	}
	ours[names.NodeResourcesFit] = frameworkruntime.FactoryAdapter(feature.Features{}, noderesources.NewFit)
	ours[names.NodeResourcesBalancedAllocation] = frameworkruntime.FactoryAdapter(feature.Features{}, noderesources.NewBalancedAllocation)

	built := map[string]fwk.Plugin{}
	for _, config := range cfg.Profiles[0].PluginConfig {
		if factory := ours[config.Name]; factory != nil {
			if built[config.Name], err = factory(t.Context(), config.Args, handle); err != nil {
				t.Fatal(err)
			}
		}
	}
	return built
}

func visitAll(t testing.TB, v visit, nodes []fwk.NodeInfo) {
	for _, node := range nodes {
		if status := v.run(node); !status.IsSuccess() {
			t.Fatalf("%s on %s: %v", v.name, node.Node().Name, status)
		}
	}
}

// BenchmarkPlacement gives the cost for one node.
func BenchmarkPlacement(b *testing.B) {
	nodes, visits := placementVisits(b)
	for _, v := range visits {
		benchmarkVisit(b, v, nodes)
	}
}

func benchmarkVisit(b *testing.B, v visit, nodes []fwk.NodeInfo) {
	visitAll(b, v, nodes)
	b.Run(v.name, func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			v.run(nodes[i%len(nodes)])
		}
	})
}

func TestPlacementAllocatesNothingForNodesThatPass(t *testing.T) {
	nodes, visits := placementVisits(t)
	checkNoAllocations(t, visits, nodes)
}

func checkNoAllocations(t *testing.T, visits []visit, nodes []fwk.NodeInfo) {
	for _, v := range visits {
		if allocs := testing.AllocsPerRun(5, func() { visitAll(t, v, nodes) }); v.ours && allocs > 0 {
			t.Errorf("%s allocates %v times for %d nodes", v.name, allocs, len(nodes))
		}
	}
}
