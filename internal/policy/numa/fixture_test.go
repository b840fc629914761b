package numa_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

const (
	single        = nodev1alpha1.TopologyPolicySingleNUMANodeContainerLevel
	singlePod     = nodev1alpha1.TopologyPolicySingleNUMANodePodLevel
	restricted    = nodev1alpha1.TopologyPolicyRestrictedContainerLevel
	restrictedPod = nodev1alpha1.TopologyPolicyRestrictedPodLevel
	numeric       = nodev1alpha1.TopologyPolicyNumericContainerLevel

	gpu v1.ResourceName = "example.com/gpu"

	noContainer = "container unaligned"
	noPod       = "pod unaligned"
)

var (
	dynamic = &numa.Rules{Aligned: []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}}
	native  = &numa.Rules{Native: true}

	res  = objects.Native
	zone = res("8", "32Gi")
)

func with(r objects.Resources, name v1.ResourceName, quantity string) objects.Resources {
	r = maps.Clone(r)
	r[name] = quantity
	return r
}

// A node is a report and the pods that are there, listed or not.
type node struct {
	report *objects.ZonesBuilder
	pods   []*v1.Pod
}

func nodeOf(policy nodev1alpha1.TopologyPolicy, sockets ...[]objects.Resources) *node {
	n := &node{report: objects.Zones("n", policy)}
	for _, zones := range sockets {
		n.report.Socket(zones...)
	}
	return n
}

func socket(zones ...objects.Resources) []objects.Resources { return zones }

// idle has two zones of 8 CPUs and 32Gi.
func idle(policy nodev1alpha1.TopologyPolicy) *node { return nodeOf(policy, socket(zone, zone)) }

// busy is idle with 4 CPUs and 8Gi taken from zone 0.
func busy(policy nodev1alpha1.TopologyPolicy) *node { return idle(policy).using(0) }

func twoSockets(policy nodev1alpha1.TopologyPolicy) *node {
	return nodeOf(policy, socket(zone, zone), socket(zone, zone))
}

// using lists a pod of 4 CPUs and 8Gi on a zone.
func (n *node) using(zone int) *node {
	return n.listed(bound("4", "8Gi"), map[int]objects.Resources{zone: res("4", "8Gi")})
}

func (n *node) listed(pod *objects.PodBuilder, holds map[int]objects.Resources) *node {
	n.unlisted(pod)
	for zone, requests := range holds {
		n.report.Listing(zone, n.pods[len(n.pods)-1], requests)
	}
	return n
}

// unlisted adds pods whose names put them in the order given.
func (n *node) unlisted(pods ...*objects.PodBuilder) *node {
	for _, builder := range pods {
		pod := builder.Obj()
		pod.Name = fmt.Sprintf("resident-%02d", len(n.pods))
		n.pods = append(n.pods, pod)
	}
	return n
}

func (n *node) allocation(zone int, consumer string, requests objects.Resources) *node {
	n.report.Allocation(zone, consumer, requests)
	return n
}

func (n *node) under(t testing.TB, rules *numa.Rules) *numa.Node {
	t.Helper()
	report := n.report.Topology()
	if checks, err := rules.Checks(report); !checks {
		t.Fatalf("the node is not checked: %v", err)
	}
	return rules.NewNode(report, n.pods)
}

func guaranteed(cpu, memory string) *objects.PodBuilder { return objects.OnlinePod("pod", cpu, memory) }
func bound(cpu, memory string) *objects.PodBuilder      { return guaranteed(cpu, memory).NUMABound() }
func exclusive(cpu, memory string) *objects.PodBuilder {
	return guaranteed(cpu, memory).NUMAExclusive()
}

type placementCase struct {
	name string
	node *node
	pod  *objects.PodBuilder
	// want has each placed container's zones, by container name, or why there are none.
	want string
}

func checkPlacements(t *testing.T, rules *numa.Rules, cases []placementCase) {
	verdicts := map[numa.Verdict]string{numa.ContainerUnaligned: noContainer, numa.PodUnaligned: noPod, numa.SplitByte: "split byte"}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			node, pod := tc.node.under(t, rules), rules.NewPod(tc.pod.Obj())
			var got []string
			if verdict := node.Admit(pod); verdict != numa.Fits {
				got = append(got, verdicts[verdict])
			}
			placement := node.Placement(pod)
			for _, name := range slices.Sorted(maps.Keys(placement)) {
				got = append(got, fmt.Sprint(placement[name]))
			}
			if got := strings.Join(got, " "); got != tc.want {
				t.Errorf("got %q, want %q; free: %v", got, tc.want, node.Free())
			}
		})
	}
}
