package controller

import (
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ebb-scheduler/ebb/internal/policy/baseline"
)

// A cachedSPD is what the controller keeps of an SPD.
type cachedSPD struct {
	baseline.SPD
	target autoscalingv1.CrossVersionObjectReference
	// err says why the spec could not be read.
	err error
}

func parseSPD(object *unstructured.Unstructured) *cachedSPD {
	var body struct {
		Spec struct {
			baseline.Spec `json:",inline"`
			TargetRef     autoscalingv1.CrossVersionObjectReference `json:"targetRef"`
		} `json:"spec"`
	}
	d := &cachedSPD{err: runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &body)}
	d.Spec, d.target = body.Spec.Spec, body.Spec.TargetRef
	d.ObjectMeta = metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		CreationTimestamp: object.GetCreationTimestamp(), Annotations: object.GetAnnotations(),
	}
	return d
}

// reference stands for the SPD in events. It has no resource version, so that repeats are merged.
func (d *cachedSPD) reference() runtime.Object {
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: baseline.Resource.GroupVersion().String(), Kind: "ServiceProfileDescriptor"},
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name, UID: d.UID},
	}
}
