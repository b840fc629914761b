package testenv

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
)

// Controller runs bin/ebb-controller until the test ends.
func (e *Env) Controller(flags ...string) *cluster.Controller {
	e.T.Helper()
	c, err := e.StartController(e.Ctx, flags...)
	e.Must(err)
	e.Own(c.Process)
	return c
}

// Use installs the CRD of a resource, and deletes its objects in the default namespace when the test ends.
func (e *Env) Use(resource schema.GroupVersionResource) {
	e.T.Helper()
	e.Must(e.InstallCRDOf(e.Ctx, resource))
	e.T.Cleanup(func() {
		e.Must(e.Dynamic.Resource(resource).Namespace(metav1.NamespaceDefault).DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
}

// WaitPhase waits until a PodGroup is in that phase, and returns its status.
func (e *Env) WaitPhase(podGroup string, phase v1alpha1.PodGroupPhase) (status v1alpha1.PodGroupStatus) {
	e.T.Helper()
	e.Eventually(func() error {
		group, err := e.PodGroup(e.Ctx, podGroup)
		e.Must(err)
		if status = group.Status; status.Phase != phase {
			return fmt.Errorf("PodGroup %s has the status %+v, want the phase %s", podGroup, status, phase)
		}
		return nil
	})
	return status
}
