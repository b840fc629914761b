package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// ResourcePluginPolicy says what pins pods to NUMA zones on the nodes.
type ResourcePluginPolicy string

const (
	// ResourcePluginPolicyDynamic is Katalyst's resource plugins, which go by a pod's annotations.
	ResourcePluginPolicyDynamic ResourcePluginPolicy = "dynamic"
	// ResourcePluginPolicyNative is the kubelet's own CPU, memory and device managers.
	ResourcePluginPolicyNative ResourcePluginPolicy = "native"
)

// UnenforcedPolicy says what becomes of a dedicated_cores pod on a node whose kubelet cannot give it what it asks for.
type UnenforcedPolicy string

const (
	// UnenforcedPolicyRefuse keeps the pod off the node.
	UnenforcedPolicyRefuse UnenforcedPolicy = "Refuse"
	// UnenforcedPolicyWarn lets it run there, with an event.
	UnenforcedPolicyWarn UnenforcedPolicy = "Warn"
)

// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object

// NodeResourceTopologyArgs configures the NodeResourceTopology plugin.
type NodeResourceTopologyArgs struct {
	metav1.TypeMeta `json:",inline"`

	// ResourcePluginPolicy is dynamic (default) or native.
	ResourcePluginPolicy ResourcePluginPolicy `json:"resourcePluginPolicy,omitempty"`

	// AlignedResources are those that dynamic keeps on a pod's zones; native
	// ignores them. Default: cpu and memory.
	AlignedResources []string `json:"alignedResources,omitempty"`

	// ScoringStrategy ranks nodes by their zones. Its type is LeastAllocated
	// (default), MostAllocated or BalancedAllocation. Its resources only give
	// weights: one that is unlisted or below 1 is 1. Its other fields are ignored.
	ScoringStrategy *ScoringStrategy `json:"scoringStrategy,omitempty"`

	// AllowUnreportedNodes lets native place any pod on a node that has no
	// CustomNodeResource; dynamic ignores it. Default: false.
	AllowUnreportedNodes bool `json:"allowUnreportedNodes,omitempty"`

	// UnenforcedPolicy is Refuse (default) or Warn. It is for a dedicated_cores
	// pod and a node whose kubelet cannot pin it as it asks.
	UnenforcedPolicy UnenforcedPolicy `json:"unenforcedPolicy,omitempty"`
}

// SetDefaults_NodeResourceTopologyArgs fills in what the arguments omit.
func SetDefaults_NodeResourceTopologyArgs(args *NodeResourceTopologyArgs) {
	if args.ResourcePluginPolicy == "" {
		args.ResourcePluginPolicy = ResourcePluginPolicyDynamic
	}
	if len(args.AlignedResources) == 0 {
		args.AlignedResources = []string{string(corev1.ResourceCPU), string(corev1.ResourceMemory)}
	}
	if args.ScoringStrategy == nil {
		args.ScoringStrategy = &ScoringStrategy{}
	}
	if args.ScoringStrategy.Type == "" {
		args.ScoringStrategy.Type = configv1.LeastAllocated
	}
	defaultResources(&args.ScoringStrategy.Resources, corev1.ResourceCPU, corev1.ResourceMemory)
}
