package zones

import (
	"maps"
	"slices"
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"
)

func TestPolicy(t *testing.T) {
	for config, want := range map[[2]string]nodev1alpha1.TopologyPolicy{
		{"", ""}:                    "None",
		{"none", "pod"}:             "None",
		{"single-numa-node", ""}:    "SingleNUMANodeContainerLevel",
		{"single-numa-node", "pod"}: "SingleNUMANodePodLevel",
		{"restricted", "container"}: "RestrictedContainerLevel",
		{"best-effort", "pod"}:      "BestEffortPodLevel",
	} {
		if got := Policy(config[0], config[1]); got != want {
			t.Errorf("%q gives %s, want %s", config, got, want)
		}
	}
}

func TestUnpinnedMemoryIsListedOnlyWhereItIsNotAligned(t *testing.T) {
	nodes := []NUMANode{{CPUs: cpuset.New(0, 1), MemoryBytes: 1 << 30}}
	staticCPUs := &Assignments{Allocatable: Pinned{CPUs: cpuset.New(1)}}
	for policy, want := range map[nodev1alpha1.TopologyPolicy][]v1.ResourceName{
		nodev1alpha1.TopologyPolicyNone:                         {"cpu", "memory"},
		nodev1alpha1.TopologyPolicyBestEffortPodLevel:           {"cpu", "memory"},
		nodev1alpha1.TopologyPolicySingleNUMANodeContainerLevel: {"cpu"},
		nodev1alpha1.TopologyPolicyRestrictedPodLevel:           {"cpu"},
	} {
		allocatable := Build(nodes, staticCPUs, policy, nil)[0].Children[0].Resources.Allocatable
		if got := slices.Sorted(maps.Keys(*allocatable)); !slices.Equal(got, want) {
			t.Errorf("%s lists %v, want %v", policy, got, want)
		}
	}
}

func TestZonesAreInNumericOrder(t *testing.T) {
	var got []string
	for _, socket := range Build([]NUMANode{{ID: 0, Socket: 10}, {ID: 2, Socket: 2}, {ID: 10, Socket: 2}}, &Assignments{}, nodev1alpha1.TopologyPolicyNone, nil) {
		for _, numa := range socket.Children {
			got = append(got, socket.Name+"/"+numa.Name)
		}
	}
	if want := []string{"2/2", "2/10", "10/0"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
