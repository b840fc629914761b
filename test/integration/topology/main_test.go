// Package topology tests NodeResourceTopology and NodeOvercommitment through bin/kube-scheduler.
package topology

import (
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, cluster.Options{}) }

const (
	examples      = "manifests/examples/numa/"
	nativeConfig  = examples + "native-config.yaml"
	dynamicConfig = examples + "dynamic-config.yaml"

	single = nodev1alpha1.TopologyPolicySingleNUMANodeContainerLevel

	unaligned = "cannot align container"
	noCNR     = "node(s) had no CustomNodeResource"
	malformed = "node(s) had a malformed CustomNodeResource"

	// Upstream's preemption says this when every rejection is unresolvable.
	unresolvable = "Preemption is not helpful"
)

var (
	res  = objects.Native
	zone = res("8", "32Gi")
	// roomy is a Node's allocatable that leaves every decision to the zones.
	roomy = objects.Resources{"cpu": "64", "memory": "256Gi", "ephemeral-storage": "100Gi"}
)

// idle is the report of a node with two zones of 8 CPUs and 32Gi.
func idle(node string) *objects.ZonesBuilder { return objects.Zones(node, single).Socket(zone, zone) }

func putReport(e *testenv.Env, zones *objects.ZonesBuilder) {
	e.T.Helper()
	e.Must(e.PutCNR(e.Ctx, zones.Obj()))
}

func addNode(e *testenv.Env, zones *objects.ZonesBuilder) {
	e.T.Helper()
	e.AddNode(zones.Obj().Name, roomy)
	putReport(e, zones)
}

// pinned is a pod that both policies align.
func pinned(name, cpu string) *objects.PodBuilder {
	return objects.OnlinePod(name, cpu, "1Gi").NUMABound()
}

func underBothPolicies(t *testing.T, test func(e *testenv.Env, config string)) {
	for name, path := range map[string]string{"native": nativeConfig, "dynamic": dynamicConfig} {
		t.Run(name, func(t *testing.T) {
			e := testenv.New(t)
			test(e, e.File(path))
		})
	}
}

// katalystProfile enables the plugin as Katalyst's users do: in a v1beta3 file, point by point.
func katalystProfile(args string) string {
	return `
apiVersion: kubescheduler.config.k8s.io/v1beta3
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: ebb-scheduler
  plugins:
    filter: {enabled: [{name: QoSAwareNodeResourcesFit}, {name: NodeResourceTopology}]}
    score: {enabled: [{name: NodeResourceTopology, weight: 1}]}
    reserve: {enabled: [{name: QoSAwareNodeResourcesFit}, {name: NodeResourceTopology}]}
  pluginConfig:
  - name: NodeResourceTopology
    args: ` + args
}
