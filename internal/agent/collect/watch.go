package collect

import (
	"cmp"
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

// Watch follows one Node and its pods.
type Watch struct {
	name        string
	nodes, pods cache.Store
	controllers [2]cache.Controller
}

// NewWatch returns a Watch that is empty until Run.
func NewWatch(client corev1client.CoreV1Interface, nodeName string) *Watch {
	follow := func(resource, field string, kind runtime.Object) (cache.Store, cache.Controller) {
		return cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), resource, metav1.NamespaceAll, fields.OneTermEqualSelector(field, nodeName)),
			ObjectType:    kind,
			Handler:       cache.ResourceEventHandlerFuncs{},
			Transform: func(object any) (any, error) {
				if meta, ok := object.(metav1.Object); ok {
					meta.SetManagedFields(nil)
				}
				return object, nil
			},
		})
	}
	w := &Watch{name: nodeName}
	w.nodes, w.controllers[0] = follow("nodes", "metadata.name", &v1.Node{})
	w.pods, w.controllers[1] = follow("pods", "spec.nodeName", &v1.Pod{})
	return w
}

// Run keeps the copy up to date until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, controller := range w.controllers {
		running.Go(func() { controller.RunWithContext(ctx) })
	}
	running.Wait()
}

// HasSynced reports whether the first lists are in.
func (w *Watch) HasSynced() bool {
	return w.controllers[0].HasSynced() && w.controllers[1].HasSynced()
}

// Node returns the Node, or nil if there is none. Callers must not change it.
func (w *Watch) Node() *v1.Node {
	object, _, _ := w.nodes.GetByKey(w.name) // A store in memory cannot fail.
	node, _ := object.(*v1.Node)
	return node
}

// Pods returns the node's active pods, by namespace and name. Callers must not change them.
func (w *Watch) Pods() []*v1.Pod {
	var pods []*v1.Pod
	for _, object := range w.pods.List() {
		if pod := object.(*v1.Pod); pod.Status.Phase != v1.PodSucceeded && pod.Status.Phase != v1.PodFailed {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return pods
}
