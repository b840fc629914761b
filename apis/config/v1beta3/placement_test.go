package v1beta3

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

const (
	native    = "resources: [{name: cpu, weight: 1}, {name: memory, weight: 1}]"
	reclaimed = "reclaimedResources: [{name: resource.katalyst.kubewharf.io/reclaimed_millicpu, weight: 1}, {name: resource.katalyst.kubewharf.io/reclaimed_memory, weight: 1}]"
	shape     = "{shape: [{utilization: 5, score: 6}]}"
)

func checkDefaults[T any](t *testing.T, setDefaults func(*T), given, want string) *T {
	t.Helper()
	var got, wanted T
	if err := yaml.UnmarshalStrict([]byte(given), &got); err != nil {
		t.Fatal(err)
	}
	if err := yaml.UnmarshalStrict([]byte(want), &wanted); err != nil {
		t.Fatal(err)
	}
	setDefaults(&got)
	if diff := cmp.Diff(wanted, got); diff != "" {
		t.Errorf("defaults of %s (-want +got):\n%s", given, diff)
	}
	return &got
}

// Each result is then overwritten: were a slice shared, the next would show it.
func TestFitDefaults(t *testing.T) {
	for _, tc := range [][2]string{
		{"{}", "scoringStrategy: {type: LeastAllocated, " + native + ", " + reclaimed + "}"},
		{"scoringStrategy: {type: MostAllocated, resources: []}", "scoringStrategy: {type: MostAllocated, " + native + ", " + reclaimed + "}"},
		{
			"scoringStrategy: {resources: [{name: a}, {name: b, weight: 7}]}",
			"scoringStrategy: {type: LeastAllocated, resources: [{name: a, weight: 1}, {name: b, weight: 7}], " + reclaimed + "}",
		},
	} {
		s := checkDefaults(t, SetDefaults_QoSAwareNodeResourcesFitArgs, tc[0], tc[1]).ScoringStrategy
		s.Resources[0].Name, s.ReclaimedResources[0].Name = "overwritten", "overwritten"
	}
}

func TestReclaimedShapeDefaultsToACopyOfTheNativeOne(t *testing.T) {
	s := checkDefaults(t, SetDefaults_QoSAwareNodeResourcesFitArgs,
		"scoringStrategy: {requestedToCapacityRatio: "+shape+"}",
		"scoringStrategy: {type: LeastAllocated, "+native+", "+reclaimed+", requestedToCapacityRatio: "+shape+", reclaimedRequestedToCapacityRatio: "+shape+"}",
	).ScoringStrategy
	if s.RequestedToCapacityRatio.Shape[0].Score = 0; s.ReclaimedRequestedToCapacityRatio.Shape[0].Score != 6 {
		t.Error("the two shapes share their points")
	}
}

func TestBalancedDefaults(t *testing.T) {
	for _, tc := range [][2]string{
		{"{}", "{" + native + ", " + reclaimed + "}"},
		{"reclaimedResources: [{name: a}]", "{" + native + ", reclaimedResources: [{name: a, weight: 1}]}"},
		{"resources: []", "{" + native + ", " + reclaimed + "}"},
	} {
		args := checkDefaults(t, SetDefaults_QoSAwareNodeResourcesBalancedAllocationArgs, tc[0], tc[1])
		args.Resources[0].Name, args.ReclaimedResources[0].Name = "overwritten", "overwritten"
	}
}
