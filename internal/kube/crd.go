package kube

import (
	"context"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// pollPeriod is how often a missing CRD is looked for.
const pollPeriod = 3 * time.Second

// NewCRDInformer returns an informer of unstructured objects, in all namespaces.
// While the CRD is missing it is synced and empty, where a plain informer would
// hang its program's start. onInstalled is called when the CRD is found to be
// missing, and when it is back.
func NewCRDInformer(client dynamic.Interface, resource schema.GroupVersionResource, onInstalled func(bool)) cache.SharedIndexInformer {
	lw := &crdListWatch{client: client.Resource(resource), crd: resource.GroupResource().String(), onInstalled: onInstalled}
	return cache.NewSharedIndexInformerWithOptions(
		ListFirst(lw.list, lw.watch),
		&unstructured.Unstructured{},
		cache.SharedIndexInformerOptions{ObjectDescription: lw.crd, Indexers: cache.Indexers{}},
	)
}

type crdListWatch struct {
	client      dynamic.ResourceInterface
	crd         string
	onInstalled func(bool)
	missing     atomic.Bool // as of the last list
}

func (lw *crdListWatch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	list, err := lw.client.List(ctx, options)
	missing := apierrors.IsNotFound(err)
	if err != nil && !missing {
		return nil, err
	}
	if lw.missing.Swap(missing) != missing {
		if missing {
			klog.FromContext(ctx).Info("Warning: a CRD is not installed; whatever needs it waits until it is", "crd", lw.crd)
		} else {
			klog.FromContext(ctx).Info("A missing CRD has been installed", "crd", lw.crd)
		}
		lw.onInstalled(!missing)
	}
	if missing {
		return &unstructured.UnstructuredList{}, nil
	}
	return list, nil
}

// errRelist makes the reflector list again, without logging a failure.
var errRelist = apierrors.NewResourceExpired("the CRD was installed or removed")

func (lw *crdListWatch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if !lw.missing.Load() {
		w, err := lw.client.Watch(ctx, options)
		if apierrors.IsNotFound(err) {
			return nil, errRelist
		}
		return w, err
	}
	// Wait here rather than fail: the reflector's own retries slow to one a minute.
	// The poll ends early only with the context, which the reflector sees too.
	_ = wait.PollUntilContextCancel(ctx, pollPeriod, false, func(ctx context.Context) (bool, error) {
		_, err := lw.client.List(ctx, metav1.ListOptions{Limit: 1})
		return !apierrors.IsNotFound(err), nil
	})
	return nil, errRelist
}

// Parsing returns a transform that has an informer keep only what parse makes of each object.
func Parsing[T any](parse func(*unstructured.Unstructured) T) cache.TransformFunc {
	return func(object any) (any, error) {
		if raw, ok := object.(*unstructured.Unstructured); ok {
			return parse(raw), nil
		}
		return object, nil
	}
}
