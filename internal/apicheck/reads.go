package apicheck

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// A watcher is a type that keys an informer in a factory, and is no built-in kind.
type watcher interface {
	WatchedResource() schema.GroupVersionResource
}

// reads returns the permissions of the informers that are running. One that loses
// them after its first list only logs, and serves ever older objects.
func (m *Monitor) reads(ctx context.Context) []Permission {
	m.mu.Lock()
	factory, served := m.factory, m.served
	m.mu.Unlock()
	if factory == nil {
		return nil
	}
	// With a context that has ended this waits for none, and only lists them.
	ended, cancel := context.WithCancel(ctx)
	cancel()
	var permissions []Permission
	for key := range factory.WaitForCacheSyncWithContext(ended).Synced {
		resource, known := resourceOf(key)
		if isServed, optional := served[resource]; known && (isServed || !optional) {
			permissions = append(permissions, Permissions(resource.GroupResource().String(), "list", "watch")...)
		}
	}
	slices.SortFunc(permissions, func(a, b Permission) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Verb, b.Verb))
	})
	return slices.Compact(permissions)
}

// resourceOf knows nothing of the keys that another build's plugins bring.
func resourceOf(key reflect.Type) (resource schema.GroupVersionResource, known bool) {
	if key.Kind() != reflect.Pointer {
		return resource, false
	}
	object := reflect.New(key.Elem()).Interface().(runtime.Object)
	if w, ok := object.(watcher); ok {
		return w.WatchedResource(), true
	}
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return resource, false
	}
	resource, _ = meta.UnsafeGuessKindToResource(kinds[0]) // It is right for every built-in kind.
	return resource, true
}
