package plugins

import (
	"fmt"
	"slices"
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	fwk "k8s.io/kube-scheduler/framework"
	v1qos "k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/ebb-scheduler/ebb/apis/config"
	"github.com/ebb-scheduler/ebb/pkg/plugins/topology"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/plugintest"
)

// topologyVisits returns 200 nodes of 30 pods, and visits for a 4-CPU pod that
// fits only the last zone. On each node one pinned pod is not listed yet.
func topologyVisits(t testing.TB, zones int) ([]fwk.NodeInfo, []visit) {
	var nodes []fwk.NodeInfo
	var reports []*nodev1alpha1.CustomNodeResource
	for i := range 200 {
		name := fmt.Sprint("node-", i)
		node := objects.NodeInfo(objects.Node(name, objects.Native("128", "512Gi")))
		report := objects.Zones(name, nodev1alpha1.TopologyPolicySingleNUMANodeContainerLevel).
			Socket(slices.Repeat([]objects.Resources{objects.Native("16", "64Gi")}, zones)...)
		for zone := range zones - 1 {
			pod := objects.OnlinePod(fmt.Sprint("pinned-", zone), "13", "8Gi").NUMABound().Obj()
			node.AddPod(pod)
			report.Listing(zone, pod, objects.Native("13", "8Gi"))
		}
		node.AddPod(objects.OnlinePod("unlisted", "4", "8Gi").NUMABound().Obj())
		for j := zones; j < 30; j++ {
			node.AddPod(objects.OnlinePod(fmt.Sprint("shared-", j), "100m", "").Obj())
		}
		for _, info := range node.GetPods() {
			// The API server fills this in, which saves working it out.
			info.GetPod().Status.QOSClass = v1qos.ComputePodQOS(info.GetPod())
		}
		nodes, reports = append(nodes, node), append(reports, report.Obj())
	}

	handle, pod := plugintest.Handle(t, reports...), objects.OnlinePod("p", "4", "8Gi").NUMABound().Obj()
	visits := visitsOf("upstream-fit", false, buildPlugins(t, handle)[names.NodeResourcesFit], pod, nodes)
	for _, policy := range []config.ResourcePluginPolicy{config.ResourcePluginPolicyNative, config.ResourcePluginPolicyDynamic} {
		plugin, err := topology.New(t.Context(), &config.NodeResourceTopologyArgs{
			ResourcePluginPolicy: policy,
			AlignedResources:     []string{"cpu", "memory"},
			ScoringStrategy:      &config.ScoringStrategy{Type: schedulerconfig.LeastAllocated},
		}, handle)
		if err != nil {
			t.Fatal(err)
		}
		visits = append(visits, visitsOf(string(policy), true, plugin, pod, nodes)...)
	}
	return nodes, visits
}

// BenchmarkTopology gives the cost for one node, and for one that has just changed.
func BenchmarkTopology(b *testing.B) {
	for _, zones := range []int{2, 4, 8} {
		nodes, visits := topologyVisits(b, zones)
		for _, v := range visits {
			v.name = fmt.Sprintf("zones=%d/%s", zones, v.name)
			benchmarkVisit(b, v, nodes)
		}
		filter := visits[slices.IndexFunc(visits, func(v visit) bool { return v.ours })]
		benchmarkVisit(b, visit{name: fmt.Sprintf("zones=%d/%s-changed", zones, filter.name), run: func(node fwk.NodeInfo) *fwk.Status {
			node.SetNode(node.Node())
			return filter.run(node)
		}}, nodes)
	}
}

func TestTopologyAllocatesNothingForNodesThatPass(t *testing.T) {
	nodes, visits := topologyVisits(t, 8)
	checkNoAllocations(t, visits, nodes)
}
