package validation

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/apis/config"
	configv1 "github.com/ebb-scheduler/ebb/apis/config/v1"
	"github.com/ebb-scheduler/ebb/apis/config/v1beta3"
)

func TestValidateQoSAwarePreemptionArgs(t *testing.T) {
	for text, want := range map[string][]string{
		`{}`: nil,
		`{victimSearching: {pluginCollections: []}, sorting: {plugins: []}}`: nil,
		`{maxProtectionSeconds: 0}`:                                 nil,
		`{preemptMinIntervalSeconds: 60, maxProtectionSeconds: 60}`: nil,
		`{preemptMinIntervalSeconds: -1}`: {
			"args.preemptMinIntervalSeconds: Invalid value: -1: must be at least 0",
		},
		`{preemptMinIntervalSeconds: 60, maxProtectionSeconds: 59}`: {
			"args.maxProtectionSeconds: Invalid value: 59: must be at least preemptMinIntervalSeconds",
		},
		`{victimSearching: {pluginCollections: [{plugins: [{name: PDBChecker}]}, {rejectNotSure: true}, {plugins: [{name: PDBChecker}]}]}}`: {
			"args.victimSearching.pluginCollections[1].plugins: Required value: a collection needs at least one checker",
			`args.victimSearching.pluginCollections[2].plugins[0].name: Duplicate value: "PDBChecker"`,
			"args.victimSearching.pluginCollections: Required value: must include PriorityValueChecker",
		},
		`{sorting: {plugins: [{name: LeastVictims}, {name: LeastVictims}]}}`: {
			`args.sorting.plugins[1].name: Duplicate value: "LeastVictims"`,
		},
	} {
		var written v1beta3.QoSAwarePreemptionArgs
		if err := yaml.UnmarshalStrict([]byte(text), &written); err != nil {
			t.Fatal(err)
		}
		v1beta3.SetDefaults_QoSAwarePreemptionArgs(&written)
		var args config.QoSAwarePreemptionArgs
		if err := configv1.Convert_v1_QoSAwarePreemptionArgs_To_config_QoSAwarePreemptionArgs(&written, &args, nil); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, err := range ValidateQoSAwarePreemptionArgs(field.NewPath("args"), &args) {
			got = append(got, err.Error())
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}
