package v1beta3

import v1 "github.com/ebb-scheduler/ebb/apis/config/v1"

type (
	// QoSAwarePreemptionArgs configures the QoSAwarePreemption plugin.
	QoSAwarePreemptionArgs = v1.QoSAwarePreemptionArgs
	// VictimSearching says which pods may be evicted.
	VictimSearching = v1.VictimSearching
	// A CheckerCollection is checkers that give one verdict.
	CheckerCollection = v1.CheckerCollection
	// VictimSorting says which node's victims are preferred.
	VictimSorting = v1.VictimSorting
	// A PreemptionRule names a checker or a sorter.
	PreemptionRule = v1.PreemptionRule
)

// SetDefaults_QoSAwarePreemptionArgs fills in what the arguments omit.
func SetDefaults_QoSAwarePreemptionArgs(args *QoSAwarePreemptionArgs) {
	v1.SetDefaults_QoSAwarePreemptionArgs(args)
}
