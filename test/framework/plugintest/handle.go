// Package plugintest builds plugins without an API server, for property tests and benchmarks.
package plugintest

import (
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
)

// Handle returns a framework handle whose plugins see these reports.
func Handle(t testing.TB, source ...*nodev1alpha1.CustomNodeResource) fwk.Handle {
	t.Helper()
	var stored []runtime.Object
	for _, report := range source {
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(report)
		if err != nil {
			t.Fatal(err)
		}
		stored = append(stored, &unstructured.Unstructured{Object: fields})
	}
	listKinds := map[schema.GroupVersionResource]string{report.Resource: "CustomNodeResourceList"}
	factory := informers.NewSharedInformerFactory(fake.NewSimpleClientset(), 0)
	state.Install(factory, state.Options{Clock: clock.RealClock{}, CRDClient: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds, stored...)})
	handle, err := frameworkruntime.NewFramework(t.Context(), nil, nil,
		frameworkruntime.WithInformerFactory(factory))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := state.For(handle).Reports(t.Context()); err != nil {
		t.Fatal(err)
	}
	factory.StartWithContext(t.Context())
	if result := factory.WaitForCacheSyncWithContext(t.Context()); result.Err != nil {
		t.Fatal(result.Err)
	}
	return handle
}
