package objects

import (
	"maps"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
)

// Node returns a ready node. It has 110 pod slots unless allocatable says otherwise.
func Node(name string, allocatable Resources) *v1.Node {
	resources := Resources{v1.ResourcePods: "110"}
	maps.Copy(resources, allocatable)
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name}},
		Status: v1.NodeStatus{
			Capacity:    resources.List(),
			Allocatable: resources.List(),
			Conditions:  []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}},
		},
	}
}

// CNR returns the CustomNodeResource of a node that makes this offer.
func CNR(node string, offer Resources, taints ...nodev1alpha1.Taint) *nodev1alpha1.CustomNodeResource {
	return &nodev1alpha1.CustomNodeResource{
		TypeMeta:   metav1.TypeMeta{APIVersion: nodev1alpha1.SchemeGroupVersion.String(), Kind: "CustomNodeResource"},
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec:       nodev1alpha1.CustomNodeResourceSpec{Taints: taints},
		Status: nodev1alpha1.CustomNodeResourceStatus{
			TopologyPolicy: nodev1alpha1.TopologyPolicyNone,
			Resources:      nodev1alpha1.Resources{Allocatable: ptr.To(offer.List())},
		},
	}
}

// Taint returns a CustomNodeResource taint.
func Taint(key string, effect v1.TaintEffect, level qos.Level) nodev1alpha1.Taint {
	return nodev1alpha1.Taint{Taint: v1.Taint{Key: key, Effect: effect}, QoSLevel: level}
}
