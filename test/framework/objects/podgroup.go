package objects

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

// PodGroup returns a group in the default namespace.
func PodGroup(name string, minMember int) *v1alpha1.PodGroup {
	return &v1alpha1.PodGroup{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "PodGroup"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault},
		Spec:       v1alpha1.PodGroupSpec{MinMember: int32(minMember)},
	}
}

// In makes the pod a member of that PodGroup.
func (b *PodBuilder) In(podGroup string) *PodBuilder {
	return b.Label(v1alpha1.PodGroupLabel, podGroup)
}
