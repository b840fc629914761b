package config

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// QoSAwareNodeResourcesFitArgs configures the QoSAwareNodeResourcesFit plugin.
type QoSAwareNodeResourcesFitArgs struct {
	metav1.TypeMeta

	ScoringStrategy  *ScoringStrategy
	UnenforcedPolicy UnenforcedPolicy
}

// ScoringStrategy says how a node's resources become its score.
type ScoringStrategy struct {
	Type                              schedulerconfig.ScoringStrategyType
	Resources                         []schedulerconfig.ResourceSpec
	ReclaimedResources                []schedulerconfig.ResourceSpec
	RequestedToCapacityRatio          *schedulerconfig.RequestedToCapacityRatioParam
	ReclaimedRequestedToCapacityRatio *schedulerconfig.RequestedToCapacityRatioParam
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// QoSAwareNodeResourcesBalancedAllocationArgs configures the
// QoSAwareNodeResourcesBalancedAllocation plugin.
type QoSAwareNodeResourcesBalancedAllocationArgs struct {
	metav1.TypeMeta

	Resources          []schedulerconfig.ResourceSpec
	ReclaimedResources []schedulerconfig.ResourceSpec
}
