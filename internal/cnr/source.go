package cnr

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/crdwatch"
)

// CRDName names the CustomResourceDefinition.
const CRDName = "customnoderesources.node.katalyst.kubewharf.io"

// Resource is where the API server serves CustomNodeResources.
var Resource = nodev1alpha1.SchemeGroupVersion.WithResource("customnoderesources")

// A Change is a node's report before and after an update. Old is nil for a new
// report and New for a deleted one. Both are nil when the CRD came or went.
type Change struct {
	Old, New *Report
}

// A Source keeps the View current. A scheduler has one, shared by all plugins
// and profiles. It is an informer so that the scheduler starts it and waits for
// it as for its own.
type Source struct {
	cache.SharedIndexInformer
	handler cache.ResourceEventHandlerRegistration

	clock clock.PassiveClock
	view  atomic.Pointer[View]

	mu          sync.Mutex // orders writes to view, and guards subscribers
	subscribers []func(Change)
}

// sourceKey is the Source's slot in an informer factory.
type sourceKey struct{ unstructured.Unstructured }

// WatchedResource lets the readiness check ask for the right to read it.
func (*sourceKey) WatchedResource() schema.GroupVersionResource { return Resource }

// For returns the source of the scheduler that a plugin runs in.
func For(ctx context.Context, handle fwk.Handle) (*Source, error) {
	client, err := crdwatch.NewClient(handle.KubeConfig())
	if err != nil {
		return nil, fmt.Errorf("watch CustomNodeResources: %w", err)
	}
	return Install(ctx, handle.SharedInformerFactory(), client, clock.RealClock{}), nil
}

// Install returns the factory's source, adding one that reads from client if it
// has none. Calling it before the plugins are built chooses what they read, and when.
func Install(ctx context.Context, factory informers.SharedInformerFactory, client dynamic.Interface, clock clock.PassiveClock) *Source {
	return factory.InformerFor(&sourceKey{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return newSource(klog.FromContext(ctx), client, clock)
	}).(*Source)
}

func newSource(logger klog.Logger, client dynamic.Interface, clock clock.PassiveClock) *Source {
	s := &Source{clock: clock}
	s.view.Store(&View{})
	s.SharedIndexInformer = crdwatch.NewInformer(client, Resource, s.setCRDInstalled)

	// Neither call fails on an informer that has not started.
	utilruntime.Must(s.SetTransform(crdwatch.Parsing(Parse)))
	var err error
	s.handler, err = s.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { s.put(logger, object.(*Report)) },
		UpdateFunc: func(_, object any) { s.put(logger, object.(*Report)) },
		DeleteFunc: func(object any) {
			if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
				s.set(name.Name, nil)
			}
		},
	})
	utilruntime.Must(err)
	return s
}

// View returns the current reports.
func (s *Source) View() *View { return s.view.Load() }

// Now returns the time by which heartbeats are judged.
func (s *Source) Now() time.Time { return s.clock.Now() }

// HasSynced is true once the first list is in the View, not merely in the informer.
func (s *Source) HasSynced() bool { return s.handler.HasSynced() }

// HasSyncedChecker is HasSynced for those who wait.
func (s *Source) HasSyncedChecker() cache.DoneChecker { return s.handler.HasSyncedChecker() }

// subscribe has notify called with each change, once the View shows it.
func (s *Source) subscribe(notify func(Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers = append(s.subscribers, notify)
}

func (s *Source) put(logger klog.Logger, report *Report) {
	// It would pass for the report of a node that aligns nothing.
	if report.blank {
		if s.View().Get(report.Name) != nil {
			s.set(report.Name, nil)
		}
		return
	}
	old := s.set(report.Name, report)
	// Agents update often: log the same damage once.
	if err := report.Damage(); err != nil && (old == nil || fmt.Sprint(old.Damage()) != err.Error()) {
		logger.Error(err, "Malformed CustomNodeResource", "customNodeResource", klog.KObj(report))
	}
}

func (s *Source) set(node string, report *Report) (old *Report) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old = s.View().Get(node)
	s.publish(s.View().with(node, report), Change{Old: old, New: report})
	return old
}

func (s *Source) setCRDInstalled(installed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := *s.View()
	view.crdMissing = !installed
	s.publish(&view, Change{})
}

func (s *Source) publish(view *View, change Change) {
	s.view.Store(view)
	for _, notify := range s.subscribers {
		notify(change)
	}
}
