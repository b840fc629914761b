package sample

import (
	"maps"
	"slices"
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/cpuset"
)

func TestPolicy(t *testing.T) {
	for config, want := range map[[2]string]nodev1alpha1.TopologyPolicy{
		{"", ""}:                    "Unknown",
		{"one-from-the-future", ""}: "Unknown",
		{"none", "pod"}:             "None",
		{"single-numa-node", ""}:    "SingleNUMANodeContainerLevel",
		{"single-numa-node", "pod"}: "SingleNUMANodePodLevel",
		{"restricted", "container"}: "RestrictedContainerLevel",
		{"best-effort", "pod"}:      "BestEffortPodLevel",
	} {
		if got := TopologyPolicy(config[0], config[1]); got != want {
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
		allocatable := Zones(nodes, staticCPUs, policy, nil)[0].Children[0].Resources.Allocatable
		if got := slices.Sorted(maps.Keys(*allocatable)); !slices.Equal(got, want) {
			t.Errorf("%s lists %v, want %v", policy, got, want)
		}
	}
}

func TestZonesAreInNumericOrder(t *testing.T) {
	var got []string
	for _, socket := range Zones([]NUMANode{{ID: 0, Socket: 10}, {ID: 2, Socket: 2}, {ID: 10, Socket: 2}}, &Assignments{}, nodev1alpha1.TopologyPolicyNone, nil) {
		for _, numa := range socket.Children {
			got = append(got, socket.Name+"/"+numa.Name)
		}
	}
	if want := []string{"2/2", "2/10", "10/0"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHugePagesAreListed(t *testing.T) {
	const huge v1.ResourceName = "hugepages-1Gi"
	onSecond := func(bytes int64) Pinned {
		return Pinned{MemoryBytes: map[v1.ResourceName]map[int]int64{huge: {1: bytes}}}
	}
	assigned := &Assignments{Allocatable: onSecond(4 << 30), Pods: map[types.NamespacedName]Pinned{{}: onSecond(1 << 30)}}
	var got []string
	for _, numa := range Zones([]NUMANode{{ID: 0}, {ID: 1}}, assigned, nodev1alpha1.TopologyPolicyRestrictedPodLevel, []*v1.Pod{{}})[0].Children {
		got = append(got, "allocatable "+numa.Resources.Allocatable.Name(huge, "").String())
		for _, allocation := range numa.Allocations {
			got = append(got, "held "+allocation.Requests.Name(huge, "").String())
		}
	}
	if want := []string{"allocatable 0", "allocatable 4Gi", "held 1Gi"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
