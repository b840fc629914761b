package manifest

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A Workload is a Pod, or an object that makes pods from a template.
type Workload struct {
	// Object is a *v1.Pod, an *appsv1.Deployment and so on, without defaults.
	Object runtime.Object
	// PodMeta and PodSpec point into Object: at its template, or at the Pod itself.
	PodMeta *metav1.ObjectMeta
	PodSpec *v1.PodSpec
	// PodPath is the field that holds the template. It is nil for a Pod.
	PodPath *field.Path
}

// Pod returns a copy of the pod that the workload describes.
func (w *Workload) Pod() *v1.Pod {
	return &v1.Pod{ObjectMeta: *w.PodMeta.DeepCopy(), Spec: *w.PodSpec.DeepCopy()}
}

// Workload decodes the object strictly. It returns nil if the object is not of
// one of Kubernetes' own workload kinds.
func (o Object) Workload() (*Workload, error) {
	w, apiVersion := emptyWorkload(o.Kind)
	if w == nil {
		return nil, nil
	}
	if o.APIVersion != apiVersion {
		switch o.GroupVersionKind().Group {
		case "", appsv1.GroupName, batchv1.GroupName, "extensions":
			return nil, o.Wrap(fmt.Errorf("apiVersion: %q must be %q", o.APIVersion, apiVersion))
		default:
			return nil, nil // Another project's kind of the same name.
		}
	}
	if err := o.Decode(w.Object); err != nil {
		return nil, err
	}
	if len(w.PodSpec.Containers) == 0 {
		return nil, o.Wrap(field.Required(w.PodPath.Child("spec", "containers"), ""))
	}
	if err := cmp.Or(w.requireNames("initContainers", w.PodSpec.InitContainers), w.requireNames("containers", w.PodSpec.Containers)); err != nil {
		return nil, o.Wrap(err)
	}
	return w, nil
}

// requireNames also catches a stray "-" in YAML, on which a strategic merge panics.
func (w *Workload) requireNames(list string, containers []v1.Container) error {
	if i := slices.IndexFunc(containers, func(c v1.Container) bool { return c.Name == "" }); i >= 0 {
		return field.Required(w.PodPath.Child("spec", list).Index(i).Child("name"), "")
	}
	return nil
}

func emptyWorkload(kind string) (w *Workload, apiVersion string) {
	inSpec := field.NewPath("spec", "template")
	templated := func(object runtime.Object, template *v1.PodTemplateSpec, path *field.Path) *Workload {
		return &Workload{object, &template.ObjectMeta, &template.Spec, path}
	}
	switch kind {
	case "Pod":
		o := &v1.Pod{}
		return &Workload{o, &o.ObjectMeta, &o.Spec, nil}, "v1"
	case "PodTemplate":
		o := &v1.PodTemplate{}
		return templated(o, &o.Template, field.NewPath("template")), "v1"
	case "ReplicationController":
		o := &v1.ReplicationController{Spec: v1.ReplicationControllerSpec{Template: &v1.PodTemplateSpec{}}}
		return templated(o, o.Spec.Template, inSpec), "v1"
	case "Deployment":
		o := &appsv1.Deployment{}
		return templated(o, &o.Spec.Template, inSpec), "apps/v1"
	case "ReplicaSet":
		o := &appsv1.ReplicaSet{}
		return templated(o, &o.Spec.Template, inSpec), "apps/v1"
	case "StatefulSet":
		o := &appsv1.StatefulSet{}
		return templated(o, &o.Spec.Template, inSpec), "apps/v1"
	case "DaemonSet":
		o := &appsv1.DaemonSet{}
		return templated(o, &o.Spec.Template, inSpec), "apps/v1"
	case "Job":
		o := &batchv1.Job{}
		return templated(o, &o.Spec.Template, inSpec), "batch/v1"
	case "CronJob":
		o := &batchv1.CronJob{}
		return templated(o, &o.Spec.JobTemplate.Spec.Template, field.NewPath("spec", "jobTemplate", "spec", "template")), "batch/v1"
	default:
		return nil, ""
	}
}
