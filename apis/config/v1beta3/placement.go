package v1beta3

import v1 "github.com/ebb-scheduler/ebb/apis/config/v1"

type (
	// QoSAwareNodeResourcesFitArgs configures the QoSAwareNodeResourcesFit plugin.
	QoSAwareNodeResourcesFitArgs = v1.QoSAwareNodeResourcesFitArgs
	// QoSAwareNodeResourcesBalancedAllocationArgs configures the QoSAwareNodeResourcesBalancedAllocation plugin.
	QoSAwareNodeResourcesBalancedAllocationArgs = v1.QoSAwareNodeResourcesBalancedAllocationArgs
	// ScoringStrategy says how a node's resources become its score.
	ScoringStrategy = v1.ScoringStrategy
)

// SetDefaults_QoSAwareNodeResourcesFitArgs fills in what the arguments omit.
func SetDefaults_QoSAwareNodeResourcesFitArgs(args *QoSAwareNodeResourcesFitArgs) {
	v1.SetDefaults_QoSAwareNodeResourcesFitArgs(args)
}

// SetDefaults_QoSAwareNodeResourcesBalancedAllocationArgs fills in what the arguments omit.
func SetDefaults_QoSAwareNodeResourcesBalancedAllocationArgs(args *QoSAwareNodeResourcesBalancedAllocationArgs) {
	v1.SetDefaults_QoSAwareNodeResourcesBalancedAllocationArgs(args)
}
