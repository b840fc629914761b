package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/ebb-scheduler/ebb/internal/kube"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
)

// elasticQuotas reconciles the status and the recorded min of the ElasticQuotas of one namespace at a time. A request has no name.
type elasticQuotas struct {
	pods   client.Client
	quotas cache.SharedIndexInformer
	api    dynamic.NamespaceableResourceInterface
}

func addElasticQuotas(mgr manager.Manager, custom dynamic.Interface) error {
	r := &elasticQuotas{pods: mgr.GetClient(), api: custom.Resource(sharing.Resource), quotas: kube.NewCRDInformer(custom, sharing.Resource, func(bool) {})}
	c, err := newController("elasticquota", mgr, r)
	if err != nil {
		return err
	}
	return errors.Join(
		r.quotas.SetTransform(kube.Parsing(sharing.NewHistory().Parse)),
		r.quotas.AddIndexers(cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}),
		c.Watch(podChanges(mgr, func(pod *v1.Pod) (types.NamespacedName, bool) {
			return types.NamespacedName{Namespace: pod.Namespace}, heldBy(pod) != nil
		})),
		c.Watch(changes(r.quotas, func(name cache.ObjectName) (types.NamespacedName, bool) {
			return types.NamespacedName{Namespace: name.Namespace}, true
		})),
	)
}

// trimPodButRequests is trimPod, and keeps what a bound, unfinished pod requests in all.
// The sum is kept as the pod's overhead, which takes far less memory than a container.
func trimPodButRequests(object any) (any, error) {
	trimmed, err := trimPod(object)
	pod, ok := object.(*v1.Pod)
	switch {
	case !ok || pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed:
	case len(pod.Spec.Containers) == 0: // An informer may transform an object twice.
		trimmed.(*v1.Pod).Spec.Overhead = pod.Spec.Overhead
	case pod.Spec.NodeName != "":
		trimmed.(*v1.Pod).Spec.Overhead = resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})
	}
	return trimmed, err
}

// heldBy returns what a cached pod requests, or nil if it does not count.
func heldBy(pod *v1.Pod) v1.ResourceList { return pod.Spec.Overhead }

func (r *elasticQuotas) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	quotas, _ := r.quotas.GetIndexer().ByIndex(cache.NamespaceIndex, request.Namespace) // The index exists.
	if len(quotas) == 0 {
		return reconcile.Result{}, nil
	}
	pods, err := listPods(ctx, r.pods, client.InNamespace(request.Namespace))
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("list pods: %w", err)
	}
	var held resources.List
	for _, pod := range pods {
		for name, quantity := range heldBy(pod) {
			held.Add(resources.CurrentName(name), resources.AmountOf(name, quantity))
		}
		if heldBy(pod) != nil {
			held.Add(v1.ResourcePods, 1)
		}
	}
	var errs []error
	for _, object := range quotas {
		quota := object.(*sharing.Quota)
		if record, stored := quota.Record(); record != "" && !stored {
			errs = append(errs, r.patch(ctx, quota, types.MergePatchType, kube.AnnotationPatch(quota.UID, map[string]string{sharing.RecordAnnotation: record})))
		}
		// The scheduler says what is wrong with an invalid one.
		if quota.Err == nil && !equality.Semantic.DeepEqual(quota.UsedBy(held), quota.Used) {
			errs = append(errs, r.writeStatus(ctx, quota, quota.UsedBy(held)))
		}
	}
	return reconcile.Result{}, errors.Join(errs...)
}

// writeStatus replaces the whole status, where a merge would keep the resources that the quota no longer names.
func (r *elasticQuotas) writeStatus(ctx context.Context, quota *sharing.Quota, used v1.ResourceList) error {
	var replace struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value struct {
			Used v1.ResourceList `json:"used"`
		} `json:"value"`
	}
	replace.Op, replace.Path, replace.Value.Used = "add", "/status", used
	body, err := json.Marshal([]any{replace})
	if err != nil {
		return err
	}
	return r.patch(ctx, quota, types.JSONPatchType, body, "status")
}

func (r *elasticQuotas) patch(ctx context.Context, quota *sharing.Quota, kind types.PatchType, body []byte, subresources ...string) error {
	writesTotal.WithLabelValues(sharing.Resource.Resource).Inc()
	_, err := r.api.Namespace(quota.Namespace).Patch(ctx, quota.Name, kind, body, metav1.PatchOptions{}, subresources...)
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("patch ElasticQuota %s: %w", quota.Name, err)
	}
	return nil
}
