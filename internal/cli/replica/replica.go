// Package replica lets unmodified clients and informers read a snapshot as if
// it were a cluster. Nothing leaves the process: it is an http.RoundTripper.
package replica

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
)

var requests = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// A Replica answers reads from a snapshot. It accepts every write and applies
// none, but remembers which pods were asked to go.
type Replica struct {
	snapshot *snapshot.Snapshot

	mu      sync.Mutex
	evicted []types.NamespacedName
}

// New returns a replica of the snapshot.
func New(s *snapshot.Snapshot) *Replica { return &Replica{snapshot: s} }

// Config makes clients that talk to the replica.
func (r *Replica) Config() *rest.Config {
	return &rest.Config{Host: "http://replica.invalid", Transport: r, QPS: -1}
}

// TakeEvicted returns the pods evicted or deleted since the last call.
func (r *Replica) TakeEvicted() []types.NamespacedName {
	r.mu.Lock()
	defer r.mu.Unlock()
	evicted := r.evicted
	r.evicted = nil
	return evicted
}

// RoundTrip implements http.RoundTripper.
func (r *Replica) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	info, err := requests.NewRequestInfo(req)
	if err != nil {
		return nil, err
	}
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	i := slices.IndexFunc(snapshot.Kinds, func(kind snapshot.Kind) bool { return kind.GroupVersionResource == resource })
	if i < 0 || r.snapshot.MissingCRDs.Has(snapshot.Kinds[i]) {
		return fail(apierrors.NewNotFound(resource.GroupResource(), info.Name))
	}
	kind := snapshot.Kinds[i]

	switch {
	case info.Verb == "watch" && req.URL.Query().Has("sendInitialEvents"):
		return fail(apierrors.NewBadRequest("list instead"))
	case info.Verb == "watch":
		return &http.Response{StatusCode: http.StatusOK, Header: contentType(runtime.ContentTypeJSON), Body: silence(req.Context())}, nil
	case info.Verb == "list":
		selector, err := labels.Parse(req.URL.Query().Get("labelSelector"))
		if err != nil {
			return nil, err
		}
		list, err := r.list(kind, info.Namespace, selector)
		if err != nil {
			return nil, err
		}
		return respond(http.StatusOK, list)
	case kind == snapshot.Pods && (info.Verb == "delete" || info.Subresource == "eviction"):
		r.mu.Lock()
		defer r.mu.Unlock()
		r.evicted = append(r.evicted, types.NamespacedName{Namespace: info.Namespace, Name: info.Name})
		return respond(http.StatusOK, &metav1.Status{Status: metav1.StatusSuccess})
	case kind == snapshot.Pods && info.Verb != "get":
		return respond(http.StatusOK, &v1.Pod{})
	}
	object, ok := snapshot.Find[snapshot.Object](r.snapshot, kind, info.Namespace, info.Name)
	if !ok {
		return fail(apierrors.NewNotFound(resource.GroupResource(), info.Name))
	}
	return respond(http.StatusOK, object.DeepCopyObject())
}

func (r *Replica) list(kind snapshot.Kind, namespace string, selector labels.Selector) (runtime.Object, error) {
	var items []runtime.Object
	for _, object := range r.snapshot.Objects(kind) {
		if (namespace == "" || object.GetNamespace() == namespace) && selector.Matches(labels.Set(object.GetLabels())) {
			items = append(items, object)
		}
	}
	listKind := kind.GroupVersion().WithKind(kind.Name + "List")
	var list runtime.Object = &unstructured.UnstructuredList{}
	if !kind.Custom {
		var err error
		if list, err = scheme.Scheme.New(listKind); err != nil {
			return nil, err
		}
	}
	list.GetObjectKind().SetGroupVersionKind(listKind)
	return list, meta.SetList(list, items)
}

func fail(err *apierrors.StatusError) (*http.Response, error) {
	return respond(int(err.ErrStatus.Code), &err.ErrStatus)
}

func respond(code int, object runtime.Object) (*http.Response, error) {
	mediaType, encoder := runtime.ContentTypeProtobuf, runtime.Encoder(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme))
	switch o := object.(type) {
	case *metav1.Status:
		o.APIVersion, o.Kind = "v1", "Status"
		mediaType, encoder = runtime.ContentTypeJSON, unstructured.UnstructuredJSONScheme
	case runtime.Unstructured:
		mediaType, encoder = runtime.ContentTypeJSON, unstructured.UnstructuredJSONScheme
	default:
		encoder = runtime.WithVersionEncoder{Encoder: encoder, ObjectTyper: scheme.Scheme}
	}
	body, err := runtime.Encode(encoder, object)
	if err != nil {
		return nil, fmt.Errorf("encode %T: %w", object, err)
	}
	return &http.Response{StatusCode: code, Header: contentType(mediaType), Body: io.NopCloser(bytes.NewReader(body))}, nil
}

func contentType(mediaType string) http.Header { return http.Header{"Content-Type": {mediaType}} }

// silence is the body of a watch on which nothing ever happens.
func silence(ctx context.Context) io.ReadCloser {
	body, writer := io.Pipe()
	context.AfterFunc(ctx, func() { _ = writer.Close() })
	return body
}
