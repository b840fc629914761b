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
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
)

// Watch follows one Node and its pods.
type Watch struct {
	name        string
	nodes, pods cache.Store
	controllers [2]cache.Controller
	podChanged  chan struct{}
}

// NewWatch returns a Watch that is empty until Run.
func NewWatch(client corev1client.CoreV1Interface, nodeName string) *Watch {
	follow := func(resource, field string, kind runtime.Object, handler cache.ResourceEventHandlerFuncs) (cache.Store, cache.Controller) {
		return cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), resource, metav1.NamespaceAll, fields.OneTermEqualSelector(field, nodeName)),
			ObjectType:    kind,
			Handler:       handler,
			Transform: func(object any) (any, error) {
				if meta, ok := object.(metav1.Object); ok {
					meta.SetManagedFields(nil)
				}
				return object, nil
			},
		})
	}
	w := &Watch{name: nodeName, podChanged: make(chan struct{}, 1)}
	signal := func() {
		select {
		case w.podChanged <- struct{}{}:
		default:
		}
	}
	w.nodes, w.controllers[0] = follow("nodes", "metadata.name", &v1.Node{}, cache.ResourceEventHandlerFuncs{})
	w.pods, w.controllers[1] = follow("pods", "spec.nodeName", &v1.Pod{}, cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { signal() }, UpdateFunc: func(_, _ any) { signal() },
	})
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

// PodChanged receives a value after pods were added or changed.
func (w *Watch) PodChanged() <-chan struct{} { return w.podChanged }

// Pod returns the pod of that name and UID, or nil. Callers must not change it.
func (w *Watch) Pod(namespace, name string, uid types.UID) *v1.Pod {
	object, _, _ := w.pods.GetByKey(cache.NewObjectName(namespace, name).String())
	if pod, ok := object.(*v1.Pod); ok && pod.UID == uid {
		return pod
	}
	return nil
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
