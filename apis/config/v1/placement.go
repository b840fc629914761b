package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// QoSAwareNodeResourcesFitArgs configures the QoSAwareNodeResourcesFit plugin.
type QoSAwareNodeResourcesFitArgs struct {
	metav1.TypeMeta `json:",inline"`

	// ScoringStrategy ranks the nodes that fit. Default: LeastAllocated on CPU and memory.
	ScoringStrategy *ScoringStrategy `json:"scoringStrategy,omitempty"`

	// UnenforcedPolicy is that of NodeResourceTopology, for a profile that does
	// not filter with that plugin. Default: Refuse.
	UnenforcedPolicy UnenforcedPolicy `json:"unenforcedPolicy,omitempty"`
}

// ScoringStrategy says how a node's resources become its score.
type ScoringStrategy struct {
	// Type is LeastAllocated (default), MostAllocated or RequestedToCapacityRatio.
	Type configv1.ScoringStrategyType `json:"type,omitempty"`

	// Resources score pods that are not reclaimed_cores. Weights are 1 (default)
	// to 100. Default: cpu and memory.
	Resources []configv1.ResourceSpec `json:"resources,omitempty"`

	// ReclaimedResources score reclaimed_cores pods. Weights are 1 (default) to
	// 100. Default: reclaimed CPU and reclaimed memory.
	ReclaimedResources []configv1.ResourceSpec `json:"reclaimedResources,omitempty"`

	// RequestedToCapacityRatio maps utilization (0 to 100, rising) to score
	// (0 to 10) for Resources. That type requires it; the others ignore it.
	RequestedToCapacityRatio *configv1.RequestedToCapacityRatioParam `json:"requestedToCapacityRatio,omitempty"`

	// ReclaimedRequestedToCapacityRatio does the same for ReclaimedResources.
	// Default: RequestedToCapacityRatio.
	ReclaimedRequestedToCapacityRatio *configv1.RequestedToCapacityRatioParam `json:"reclaimedRequestedToCapacityRatio,omitempty"`
}

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// QoSAwareNodeResourcesBalancedAllocationArgs configures the
// QoSAwareNodeResourcesBalancedAllocation plugin.
type QoSAwareNodeResourcesBalancedAllocationArgs struct {
	metav1.TypeMeta `json:",inline"`

	// Resources are balanced for pods that are not reclaimed_cores. Every weight
	// is 1. Default: cpu and memory.
	Resources []configv1.ResourceSpec `json:"resources,omitempty"`

	// ReclaimedResources are balanced for reclaimed_cores pods. Every weight is 1.
	// Default: reclaimed CPU and reclaimed memory.
	ReclaimedResources []configv1.ResourceSpec `json:"reclaimedResources,omitempty"`
}

// SetDefaults_QoSAwareNodeResourcesFitArgs fills in what the arguments omit.
func SetDefaults_QoSAwareNodeResourcesFitArgs(args *QoSAwareNodeResourcesFitArgs) {
	if args.ScoringStrategy == nil {
		args.ScoringStrategy = &ScoringStrategy{}
	}
	s := args.ScoringStrategy
	if s.Type == "" {
		s.Type = configv1.LeastAllocated
	}
	defaultResources(&s.Resources, corev1.ResourceCPU, corev1.ResourceMemory)
	defaultResources(&s.ReclaimedResources, resources.ReclaimedMilliCPU, resources.ReclaimedMemory)
	if ratio := s.ReclaimedRequestedToCapacityRatio; ratio == nil || len(ratio.Shape) == 0 {
		s.ReclaimedRequestedToCapacityRatio = s.RequestedToCapacityRatio.DeepCopy()
	}
}

// SetDefaults_QoSAwareNodeResourcesBalancedAllocationArgs fills in what the arguments omit.
func SetDefaults_QoSAwareNodeResourcesBalancedAllocationArgs(args *QoSAwareNodeResourcesBalancedAllocationArgs) {
	defaultResources(&args.Resources, corev1.ResourceCPU, corev1.ResourceMemory)
	defaultResources(&args.ReclaimedResources, resources.ReclaimedMilliCPU, resources.ReclaimedMemory)
}

// defaultResources gives an empty list these names, and every entry a weight.
func defaultResources(list *[]configv1.ResourceSpec, names ...corev1.ResourceName) {
	if len(*list) == 0 {
		*list = make([]configv1.ResourceSpec, len(names))
		for i, name := range names {
			(*list)[i].Name = string(name)
		}
	}
	for i := range *list {
		if spec := &(*list)[i]; spec.Weight == 0 {
			spec.Weight = 1
		}
	}
}
