package numa_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestWhatCountsAsUsed(t *testing.T) {
	cpus := func(count string) *objects.PodBuilder { return bound(count, "1Gi") }
	boundAt := func(second int64) func(*v1.Pod) {
		return func(p *v1.Pod) {
			p.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: metav1.Unix(second, 0)}}
		}
	}
	createdLater := func(p *v1.Pod) { p.CreationTimestamp.Time = time.Unix(1, 0) }
	for name, tc := range map[string]struct {
		node *node
		want string // free CPUs by zone
	}{
		"unlisted pods are replayed":          {idle(single).unlisted(cpus("6"), cpus("6")), "2 2"},
		"a listed pod counts once, as listed": {idle(single).listed(cpus("6"), map[int]objects.Resources{1: res("6", "1Gi")}), "8 2"},
		"listed pods come first":              {idle(single).unlisted(cpus("6")).using(0), "4 2"},
		"a pod that is gone does not count":   {idle(single).allocation(0, "default/gone/uid", zone), "8 8"},
		"nor an earlier pod of the same name": {idle(single).unlisted(cpus("6")).allocation(1, "default/resident-00/earlier", zone), "2 8"},
		"a consumer that is no pod counts":    {idle(single).allocation(0, "system", res("3", "")).allocation(0, "a/b/c/d", res("1", "")), "4 8"},
		"free is never negative":              {idle(single).allocation(0, "system", res("1e30", "")), "0 8"},
		"a pod that fits nowhere is on all":   {idle(single).unlisted(cpus("3"), cpus("7"), cpus("6")), "0 0"},
		"pods go in the order of binding":     {idle(single).unlisted(cpus("5").With(boundAt(2)), cpus("6").With(boundAt(1))), "2 3"},
		"assumed pods go last":                {idle(single).unlisted(cpus("5"), cpus("6").With(boundAt(1))), "2 3"},
		"then in the order of creation":       {idle(single).unlisted(cpus("5").With(createdLater), cpus("6")), "2 3"},
	} {
		for _, rules := range []*numa.Rules{dynamic, native} {
			t.Run(fmt.Sprintf("%s/native=%t", name, rules.Native), func(t *testing.T) {
				for range 2 {
					free := tc.node.under(t, rules).Free()
					if got := fmt.Sprint(new(free[0]).Cpu(), new(free[1]).Cpu()); got != tc.want {
						t.Errorf("got %s, want %s", got, tc.want)
					}
					slices.Reverse(tc.node.pods)
				}
			})
		}
	}
}

func TestWhichPoliciesAreChecked(t *testing.T) {
	const checked, passes, malformed = "checked", "passes", "malformed"
	outcome := func(rules *numa.Rules, n *node) string {
		switch checks, err := rules.Checks(n.report.Topology()); {
		case err != nil:
			return malformed
		case checks:
			return checked
		}
		return passes
	}
	for policy, want := range map[nodev1alpha1.TopologyPolicy][2]string{
		single: {checked, checked}, numeric: {checked, passes},
		singlePod: {passes, checked}, restricted: {passes, checked}, restrictedPod: {passes, checked},
		"NumericPodLevel": {passes, passes}, "BestEffortContainerLevel": {passes, passes}, "BestEffortPodLevel": {passes, passes},
		"None": {passes, passes}, "none": {passes, passes}, "": {passes, passes},
		"single-numa-node": {malformed, malformed},
	} {
		for i, rules := range []*numa.Rules{dynamic, native} {
			if got := outcome(rules, idle(policy)); got != want[i] {
				t.Errorf("%q, native=%t: got %s, want %s", policy, rules.Native, got, want[i])
			}
			if got := outcome(rules, nodeOf(policy)); (got == passes) != (want[i] == passes) || got == checked {
				t.Errorf("%q without zones, native=%t: got %s", policy, rules.Native, got)
			}
		}
	}
}

func TestAllSixtyFourZones(t *testing.T) {
	zones := append(slices.Repeat(socket(res("1", "32Gi")), 63), zone)
	for _, rules := range []*numa.Rules{dynamic, native} {
		checkPlacements(t, rules, []placementCase{{"the last is found", nodeOf(single, zones), bound("2", "1Gi"), "[63]"}})
	}
	cpusOnly := append(slices.Repeat(socket(res("1", "")), 63), res("8", ""))
	checkPlacements(t, native, []placementCase{
		{"an init container ties the pod to it", nodeOf(single, zones), guaranteed("1", "1Gi").Init(res("2", "1Gi")), "[63] [63]"},
		{"also where memory is not pinned", nodeOf(single, cpusOnly), guaranteed("1", "1Gi").Init(res("2", "1Gi")), "[63] [63]"},
		{"or to a zone that is too small", nodeOf(single, cpusOnly), guaranteed("2", "1Gi").Init(res("1", "1Gi")), noContainer},
		{"no zone has the memory", nodeOf(singlePod, zones), guaranteed("500m", "40Gi"), noPod},
	})
}

func TestSignatureTellsApartWhatIsPlacedApart(t *testing.T) {
	signature := func(rules *numa.Rules, b *objects.PodBuilder) string { return rules.NewPod(b.Obj()).Signature() }
	two := func(first, second string) *objects.PodBuilder {
		return bound(first, "1Gi").Container(res(second, "1Gi"))
	}
	for _, rules := range []*numa.Rules{dynamic, native} {
		if signature(rules, two("1", "3")) != signature(rules, two("1", "3").Label("a", "b")) {
			t.Errorf("native=%t: a label changes the signature", rules.Native)
		}
		for _, other := range []*objects.PodBuilder{two("2", "2"), two("3", "1"), bound("3", "1Gi").Sidecar(res("1", "1Gi"))} {
			if signature(rules, two("1", "3")) == signature(rules, other) {
				t.Errorf("native=%t: only the total is signed", rules.Native)
			}
		}
	}
	if signature(dynamic, bound("1", "1Gi")) == signature(dynamic, exclusive("1", "1Gi")) {
		t.Error("exclusiveness is not signed")
	}
}
