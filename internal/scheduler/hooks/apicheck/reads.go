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

// reads returns the permissions of the informers that are running. One that loses
// them after its first list only logs, and serves ever older objects.
func (m *Monitor) reads(ctx context.Context) []Permission {
	m.mu.Lock()
	factory, others, served := m.factory, m.others, m.served
	m.mu.Unlock()
	if factory == nil {
		return nil
	}
	// With a context that has ended this waits for none, and only lists them.
	ended, cancel := context.WithCancel(ctx)
	cancel()
	watched := others()
	for key := range factory.WaitForCacheSyncWithContext(ended).Synced {
		if resource, known := resourceOf(key); known {
			watched = append(watched, resource)
		}
	}
	var permissions []Permission
	for _, resource := range watched {
		if isServed, optional := served[resource]; isServed || !optional {
			permissions = append(permissions, Permissions(resource.GroupResource().String(), "list", "watch")...)
		}
	}
	slices.SortFunc(permissions, func(a, b Permission) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Verb, b.Verb))
	})
	return slices.Compact(permissions)
}

// resourceOf knows only the built-in kinds.
func resourceOf(key reflect.Type) (resource schema.GroupVersionResource, known bool) {
	if key.Kind() != reflect.Pointer {
		return resource, false
	}
	object := reflect.New(key.Elem()).Interface().(runtime.Object)
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return resource, false
	}
	resource, _ = meta.UnsafeGuessKindToResource(kinds[0]) // It is right for every built-in kind.
	return resource, true
}
