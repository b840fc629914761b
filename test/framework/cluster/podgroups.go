package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

// CreatePodGroup creates a PodGroup.
func (c *Cluster) CreatePodGroup(ctx context.Context, group *v1alpha1.PodGroup) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(group)
	if err == nil {
		_, err = c.Dynamic.Resource(gang.Resource).Namespace(group.Namespace).Create(ctx, &unstructured.Unstructured{Object: fields}, metav1.CreateOptions{})
	}
	return err
}

// PodGroup reads a PodGroup of the default namespace.
func (c *Cluster) PodGroup(ctx context.Context, name string) (*v1alpha1.PodGroup, error) {
	stored, err := c.Dynamic.Resource(gang.Resource).Namespace(metav1.NamespaceDefault).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var group v1alpha1.PodGroup
	return &group, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &group)
}
