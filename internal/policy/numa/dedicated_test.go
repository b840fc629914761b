package numa

import (
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestPromise(t *testing.T) {
	const single = nodev1alpha1.TopologyPolicySingleNUMANodePodLevel
	pod := func(cpu string) *objects.PodBuilder { return objects.OnlinePod("p", cpu, "1Gi").Level(qos.Dedicated) }
	const needsGuaranteed = "dedicated_cores needs a Guaranteed pod with whole CPUs"
	for _, test := range []struct {
		pod    *objects.PodBuilder
		pins   string
		policy nodev1alpha1.TopologyPolicy
		want   string
	}{
		{pod("4").NUMABound(), "cpu,memory", single, ""},
		{pod("4"), "cpu", "None", ""},
		{pod("500m").Level(qos.Shared), "", "None", ""},
		{pod("4").Container(objects.Native("100m", "1Gi")), "cpu", "None", ""},
		{pod("4").NUMAExclusive(), "cpu,memory", single, "node(s) cannot enforce numa_exclusive"},
		{pod("3500m"), "cpu", single, needsGuaranteed},
		{pod("4").Container(nil), "cpu", single, needsGuaranteed},
		{pod("4").Container(objects.Native("100m", "1Gi")).Annotation(MainContainerAnnotation, "c1"), "cpu", single, needsGuaranteed},
		{pod("4").With(func(p *v1.Pod) { p.Spec.Resources = &p.Spec.Containers[0].Resources }), "cpu", single, needsGuaranteed},
		{pod("4"), "memory", single, "node(s) do not pin CPUs"},
		{pod("4").NUMABound(), "cpu", single, "node(s) cannot enforce numa_binding"},
		{pod("4").NUMABound(), "cpu,memory", nodev1alpha1.TopologyPolicyRestrictedPodLevel, "node(s) cannot enforce numa_binding"},
		{pod("4").NUMABound(), "cpu,memory", report.UnknownPolicy, "node(s) cannot enforce numa_binding"},
	} {
		promise, zones := PromiseOf(test.pod.Obj(), qos.Classifier{}), objects.Zones("n", test.policy).Socket(objects.Native("8", "8Gi"))
		if got := promise.BrokenOn(zones.Topology()); got != "" {
			t.Errorf("%+v on a node that is not known to be vanilla: got %q", promise, got)
		}
		if got := promise.BrokenOn(zones.Pinning(test.pins).Topology()); got != test.want {
			t.Errorf("%+v where %q is pinned under %s: got %q, want %q", promise, test.pins, test.policy, got, test.want)
		}
	}
}
