package validation_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ebb-scheduler/ebb/apis/config"
	v1 "github.com/ebb-scheduler/ebb/apis/config/v1"
	"github.com/ebb-scheduler/ebb/apis/config/v1beta3"
	"github.com/ebb-scheduler/ebb/apis/config/validation"
)

func defaultedTopologyArgs(t *testing.T, text string) *config.NodeResourceTopologyArgs {
	t.Helper()
	var versioned v1beta3.NodeResourceTopologyArgs
	if err := yaml.UnmarshalStrict([]byte(text), &versioned); err != nil {
		t.Fatal(err)
	}
	v1beta3.SetDefaults_NodeResourceTopologyArgs(&versioned)
	var args config.NodeResourceTopologyArgs
	if err := v1.Convert_v1_NodeResourceTopologyArgs_To_config_NodeResourceTopologyArgs(&versioned, &args, nil); err != nil {
		t.Fatal(err)
	}
	return &args
}

func TestTopologyDefaults(t *testing.T) {
	want := defaultedTopologyArgs(t, `
resourcePluginPolicy: dynamic
alignedResources: [cpu, memory]
scoringStrategy: {type: LeastAllocated, resources: [{name: cpu, weight: 1}, {name: memory, weight: 1}]}`)
	for _, text := range []string{`{}`, `{alignedResources: [], scoringStrategy: {}}`} {
		if diff := cmp.Diff(want, defaultedTopologyArgs(t, text)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestTopologyValidation(t *testing.T) {
	for text, want := range map[string][]string{
		`{resourcePluginPolicy: native, scoringStrategy: {type: BalancedAllocation, resources: [{name: cpu, weight: -1}]}}`: nil,
		`{scoringStrategy: {reclaimedResources: [{weight: 500}], requestedToCapacityRatio: {shape: [{score: 99}]}}}`:        nil,
		`{resourcePluginPolicy: Native, scoringStrategy: {type: LeastNUMANodes}}`:                                           {"args.resourcePluginPolicy", "args.scoringStrategy.type"},
		`{scoringStrategy: {type: RequestedToCapacityRatio}}`:                                                               {"args.scoringStrategy.type"},
		`{alignedResources: [cpu, ""], scoringStrategy: {resources: [{weight: 2}]}}`:                                        {"args.alignedResources[1]", "args.scoringStrategy.resources[0].name"},
	} {
		var got []string
		for _, err := range validation.ValidateNodeResourceTopologyArgs(field.NewPath("args"), defaultedTopologyArgs(t, text)) {
			got = append(got, err.Field)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}
