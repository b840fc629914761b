// Package preemption tests QoSAwarePreemption through bin/kube-scheduler.
package preemption

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

const podGroupsGate = "--feature-gates=GenericWorkload=true"

func TestMain(m *testing.M) {
	testenv.Main(m, cluster.Options{APIServerFlags: []string{podGroupsGate, "--runtime-config=scheduling.k8s.io/v1beta1=true"}})
}

// Names that users write and read are spelt out here, so that a change to one fails a test.
const (
	launcher         = "godel.bytedance.com/pod-launcher"
	preemptible      = "godel.bytedance.com/can-be-preempted"
	protection       = "godel.bytedance.com/protection-duration-from-preemption"
	potentialVictims = "godel.bytedance.com/potential-victims"
	nominatedNode    = "godel.bytedance.com/nominated-node"

	byBudget = "victims are protected by a PodDisruptionBudget"
	byOptOut = "victims are not preemptible"
	byWindow = "victims are in their protection window"

	configHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
)

// profiles are QoSAwarePreemption's arguments, by scheduler name.
var profiles = map[string]string{
	testenv.SchedulerName: `{}`,

	"second":        `{}`,
	"opt-in":        `{preemptibleByDefault: false}`,
	"window-60":     `{preemptMinIntervalSeconds: 60}`,
	"cap-300":       `{maxProtectionSeconds: 300}`,
	"least-victims": `{sorting: {plugins: [{name: LeastVictims}]}}`,
	"quick-pass":    `{victimSearching: {pluginCollections: [{plugins: [{name: PriorityValueChecker}], enableQuickPass: true}, {plugins: [{name: PDBChecker}]}]}}`,
	"force-pass":    `{victimSearching: {pluginCollections: [{plugins: [{name: PriorityValueChecker}], forceQuickPass: true}, {plugins: [{name: PDBChecker}]}]}}`,
	"not-sure":      `{victimSearching: {pluginCollections: [{plugins: [{name: PriorityValueChecker}]}, {plugins: [{name: PDBChecker}], rejectNotSure: true}]}}`,
	"disabled":      `{disablePreemption: true}`,
}

func configOf(profiles map[string]string) string {
	var config strings.Builder
	config.WriteString(configHeader + "profiles:\n")
	for _, name := range slices.Sorted(maps.Keys(profiles)) {
		fmt.Fprintf(&config, `- schedulerName: %s
  plugins:
    multiPoint:
      enabled: [{name: QoSAwareNodeResourcesFit}, {name: QoSAwarePreemption}]
      disabled: [{name: DefaultPreemption}]
  pluginConfig: [{name: QoSAwarePreemption, args: %s}]
`, name, profiles[name])
	}
	return config.String()
}

// defaultConfig has one profile, with the default arguments.
func defaultConfig() string { return configOf(map[string]string{testenv.SchedulerName: `{}`}) }
