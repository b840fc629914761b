package v1

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/ptr"
)

func TestPreemptionDefaultsKeepWhatIsWritten(t *testing.T) {
	written := &QoSAwarePreemptionArgs{
		VictimSearching:      VictimSearching{PluginCollections: []CheckerCollection{{Plugins: []PreemptionRule{{Name: "PriorityValueChecker"}}}}},
		Sorting:              VictimSorting{Plugins: []PreemptionRule{{Name: "LeastVictims"}}},
		MaxProtectionSeconds: ptr.To[int64](0),
		PreemptibleByDefault: ptr.To(false),
	}
	defaulted := written.DeepCopy()
	SetDefaults_QoSAwarePreemptionArgs(defaulted)
	if diff := cmp.Diff(written, defaulted); diff != "" {
		t.Errorf("defaulting changed the arguments (-want +got):\n%s", diff)
	}
}

func TestPreemptionDefaultsShareNothing(t *testing.T) {
	var first, second QoSAwarePreemptionArgs
	SetDefaults_QoSAwarePreemptionArgs(&first)
	want := first.DeepCopy()
	first.VictimSearching.PluginCollections[0].Plugins[0].Name = "changed"
	first.Sorting.Plugins[0].Name = "changed"
	*first.PreemptibleByDefault = false

	SetDefaults_QoSAwarePreemptionArgs(&second)
	if diff := cmp.Diff(want, &second); diff != "" {
		t.Errorf("changing one object's defaults changed the next's (-want +got):\n%s", diff)
	}
}
