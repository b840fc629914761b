package controller

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"

	"github.com/ebb-scheduler/ebb/internal/kube"
	"github.com/ebb-scheduler/ebb/internal/policy/baseline"
)

// workloads finds the selector of an SPD's target. A kind is watched only once an SPD targets it.
type workloads struct {
	client  dynamic.Interface
	mapper  meta.RESTMapper
	allowed []schema.GroupVersionResource
	// watch starts an informer, and has its changes reconciled.
	watch func(cache.SharedIndexInformer) error

	mu        sync.Mutex
	informers map[schema.GroupVersionResource]cache.SharedIndexInformer
}

// A workload is what is kept of one.
type workload struct {
	metav1.ObjectMeta
	selector labels.Selector
	err      error
}

func parseWorkload(object *unstructured.Unstructured) *workload {
	w := &workload{ObjectMeta: metav1.ObjectMeta{Namespace: object.GetNamespace(), Name: object.GetName(), ResourceVersion: object.GetResourceVersion()}}
	w.selector, w.err = baseline.SelectorOf(object)
	return w
}

// An invalidTarget is a fault in an SPD or its workload, as opposed to a failure to find out.
type invalidTarget struct{ error }

func invalid(format string, args ...any) error { return invalidTarget{fmt.Errorf(format, args...)} }

// errLoading is the answer until the first list of a kind has come.
var errLoading = errors.New("the workloads are still loading")

func (ws *workloads) selector(spd *cachedSPD) (labels.Selector, error) {
	if spd.err != nil {
		return nil, invalid("spec cannot be read: %w", spd.err)
	}
	target := spd.target
	version, err := schema.ParseGroupVersion(target.APIVersion)
	if err != nil || target.APIVersion == "" {
		return nil, invalid("spec.targetRef.apiVersion is %q; write one such as apps/v1", target.APIVersion)
	}
	resource, err := ws.resourceOf(version.WithKind(target.Kind).GroupKind())
	if err != nil {
		return nil, err
	}
	informer, err := ws.informer(resource)
	if err != nil {
		return nil, err
	}
	if !informer.HasSynced() {
		return nil, errLoading
	}
	switch w := lookUp[workload](informer, types.NamespacedName{Namespace: spd.Namespace, Name: target.Name}); {
	case w == nil:
		return nil, invalid("spec.targetRef: %s %q does not exist", target.Kind, target.Name)
	case w.err != nil:
		return nil, invalid("spec.targetRef: %s %q has no usable selector: %w", target.Kind, target.Name, w.err)
	default:
		return w.selector, nil
	}
}

func (ws *workloads) resourceOf(kind schema.GroupKind) (schema.GroupVersionResource, error) {
	unlisted := invalid("spec.targetRef: the kind %q is not among the controller's --spd-workload-resources", kind)
	// Asking first would let any SPD send the controller through discovery.
	if !slices.ContainsFunc(ws.allowed, func(r schema.GroupVersionResource) bool { return r.Group == kind.Group }) {
		return schema.GroupVersionResource{}, unlisted
	}
	mapping, err := ws.mapper.RESTMapping(kind)
	if meta.IsNoMatchError(err) {
		return schema.GroupVersionResource{}, invalid("spec.targetRef: the cluster has no kind %q", kind)
	} else if err != nil {
		return schema.GroupVersionResource{}, fmt.Errorf("look up the kind %s: %w", kind, err)
	}
	for _, resource := range ws.allowed {
		if resource.GroupResource() == mapping.Resource.GroupResource() {
			return resource, nil
		}
	}
	return schema.GroupVersionResource{}, unlisted
}

func (ws *workloads) informer(resource schema.GroupVersionResource) (cache.SharedIndexInformer, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.informers[resource] == nil {
		informer := kube.NewCRDInformer(ws.client, resource, func(bool) {})
		if err := errors.Join(informer.SetTransform(kube.Parsing(parseWorkload)), ws.watch(informer)); err != nil {
			return nil, fmt.Errorf("watch %s: %w", resource.GroupResource(), err)
		}
		ws.informers[resource] = informer
	}
	return ws.informers[resource], nil
}
