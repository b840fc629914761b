package apicheck

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/ebb-scheduler/ebb/internal/kube"
)

// Optional is a built-in resource that older API servers lack.
type Optional struct {
	Resource schema.GroupVersionResource
	// Object is an empty object of its type.
	Object runtime.Object
	// Client picks the client of its group and version.
	Client func(kubernetes.Interface) rest.Interface
}

// Install gives the factory its informers for the optional resources. Each is synced and
// empty while its resource is not served, where the usual one would hang its program's
// start. It must be called before anything asks the factory for them.
//
// From then on the monitor also checks that the factory's informers may read, and the others that the function names.
func (m *Monitor) Install(factory informers.SharedInformerFactory, others func() []schema.GroupVersionResource) {
	m.mu.Lock()
	m.factory, m.others = factory, others
	m.mu.Unlock()
	for _, optional := range m.needs.Optional {
		factory.InformerFor(optional.Object, func(client kubernetes.Interface, resync time.Duration) cache.SharedIndexInformer {
			lw := &optionalListWatch{
				monitor:  m,
				resource: optional.Resource,
				server:   cache.NewListWatchFromClient(optional.Client(client), optional.Resource.Resource, metav1.NamespaceAll, fields.Everything()),
			}
			return cache.NewSharedIndexInformerWithOptions(
				kube.ListFirst(lw.list, lw.watch),
				optional.Object,
				cache.SharedIndexInformerOptions{
					ResyncPeriod: resync,
					Indexers:     cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc},
					Identifier:   factory.InformerName().WithResource(optional.Resource),
				})
		})
	}
}

// optionalListWatch goes by discovery rather than by a 404: an API server that
// lacks a resource also lacks the RBAC rule for it, and answers 403.
type optionalListWatch struct {
	monitor  *Monitor
	resource schema.GroupVersionResource
	server   *cache.ListWatch
	served   bool // as of the last list
}

func (lw *optionalListWatch) list(ctx context.Context, options metav1.ListOptions) (_ runtime.Object, err error) {
	if lw.served, err = lw.await(ctx, false); err != nil {
		return nil, err
	}
	if !lw.served {
		return &metav1.List{}, nil
	}
	return lw.server.ListWithContext(ctx, options)
}

func (lw *optionalListWatch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if lw.served {
		return lw.server.WatchWithContext(ctx, options)
	}
	// If the context ends instead, the reflector sees that too.
	_, _ = lw.await(ctx, true)
	return nil, apierrors.NewResourceExpired("the resource is now served") // It lists again, and logs no failure.
}

// await waits until it is known whether the resource is served, or until it is served.
func (lw *optionalListWatch) await(ctx context.Context, untilServed bool) (bool, error) {
	for {
		all, changed := lw.monitor.servedNow()
		if served, known := all[lw.resource]; served || known && !untilServed {
			return served, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}
