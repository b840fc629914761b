package testenv

import (
	"cmp"
	"context"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// AddNode creates a ready node.
func (e *Env) AddNode(name string, allocatable objects.Resources) *v1.Node {
	e.T.Helper()
	node, err := e.Client.CoreV1().Nodes().Create(e.Ctx, objects.Node(name, allocatable), metav1.CreateOptions{})
	e.Must(err)
	return node
}

// Lend creates or replaces a node's CustomNodeResource.
func (e *Env) Lend(node string, offer objects.Resources, taints ...nodev1alpha1.Taint) {
	e.T.Helper()
	e.Must(e.PutCNR(e.Ctx, objects.CNR(node, offer, taints...)))
}

// DeleteCNR deletes a node's CustomNodeResource.
func (e *Env) DeleteCNR(node string) {
	e.T.Helper()
	e.Must(e.Dynamic.Resource(report.Resource).Delete(e.Ctx, node, metav1.DeleteOptions{}))
}

// AddPod creates a pod; see Cluster.CreatePod.
func (e *Env) AddPod(builder *objects.PodBuilder) *v1.Pod {
	e.T.Helper()
	pod := builder.Obj()
	pod.Spec.SchedulerName = cmp.Or(pod.Spec.SchedulerName, e.SchedulerName)
	created, err := e.CreatePod(e.Ctx, pod)
	e.Must(err)
	return created
}

// Current reads the pod again.
func (e *Env) Current(pod *v1.Pod) *v1.Pod {
	e.T.Helper()
	current, err := e.Client.CoreV1().Pods(pod.Namespace).Get(e.Ctx, pod.Name, metav1.GetOptions{})
	e.Must(err)
	return current
}

// UpdatePod changes a pod's metadata or spec.
func (e *Env) UpdatePod(pod *v1.Pod, change func(*v1.Pod)) {
	e.T.Helper()
	e.updatePod(pod, change, e.Client.CoreV1().Pods(pod.Namespace).Update)
}

// UpdatePodStatus changes a pod's status, as its kubelet would.
func (e *Env) UpdatePodStatus(pod *v1.Pod, change func(*v1.Pod)) {
	e.T.Helper()
	e.updatePod(pod, change, e.Client.CoreV1().Pods(pod.Namespace).UpdateStatus)
}

func (e *Env) updatePod(pod *v1.Pod, change func(*v1.Pod), write func(context.Context, *v1.Pod, metav1.UpdateOptions) (*v1.Pod, error)) {
	e.T.Helper()
	e.Must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current := e.Current(pod)
		change(current)
		_, err := write(e.Ctx, current, metav1.UpdateOptions{})
		return err
	}))
}

// DeletePod removes a pod at once, as its kubelet does when it has stopped.
func (e *Env) DeletePod(pod *v1.Pod) {
	e.T.Helper()
	e.Must(e.Client.CoreV1().Pods(pod.Namespace).Delete(e.Ctx, pod.Name, *metav1.NewDeleteOptions(0)))
}
