package roster

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/crdwatch"
	"github.com/ebb-scheduler/ebb/internal/gang"
)

// For returns the roster of the scheduler that a plugin runs in. The first call
// must come before the scheduler's informers start.
func For(ctx context.Context, handle fwk.Handle) (*Roster, error) {
	client, err := crdwatch.NewClient(handle.KubeConfig())
	if err != nil {
		return nil, fmt.Errorf("watch PodGroups: %w", err)
	}
	factory := handle.SharedInformerFactory()
	Install(ctx, factory, client, clock.RealClock{})
	feed := factory.InformerFor(&feedKey{}, nil).(*feed)
	feed.update(func() {
		if feed.scheduler == nil { // Any profile's handle reaches the one queue.
			feed.scheduler = handle
		}
	})
	return feed.Roster, nil
}

// Install makes the factory's roster read PodGroups from client and keep time by
// clk, unless it has a roster already. Call it before the plugins are built.
func Install(ctx context.Context, factory informers.SharedInformerFactory, client dynamic.Interface, clk clock.WithDelayedExecution) {
	registerMetrics()
	// Outside InformerFor, which holds the factory's lock.
	pods, lister := factory.Core().V1().Pods().Informer(), factory.Core().V1().Pods().Lister()
	factory.InformerFor(&feedKey{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return newFeed(ctx, newRoster(ctx, lister, clk), client, pods)
	})
}

// A feed keeps a roster current. It is an informer so that the scheduler starts
// it, and schedules nothing before every PodGroup and member is counted.
type feed struct {
	cache.SharedIndexInformer
	*Roster
	synced chan struct{}
}

// feedKey is the feed's slot in an informer factory.
type feedKey struct{ unstructured.Unstructured }

// WatchedResource lets the readiness check ask for the right to read it.
func (*feedKey) WatchedResource() schema.GroupVersionResource { return gang.Resource }

func newFeed(ctx context.Context, r *Roster, client dynamic.Interface, pods cache.SharedIndexInformer) *feed {
	f := &feed{SharedIndexInformer: crdwatch.NewInformer(client, gang.Resource, r.setCRDInstalled), Roster: r, synced: make(chan struct{})}
	put := func(object any) {
		group := object.(*gang.Group)
		r.update(func() { r.setGroup(group.Key(), group) })
	}
	// None of these calls fails on an informer that has not stopped or started.
	utilruntime.Must(f.SetTransform(crdwatch.Parsing(gang.Parse)))
	groupHandler, groupErr := f.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    put,
		UpdateFunc: func(_, object any) { put(object) },
		DeleteFunc: func(object any) {
			if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
				r.update(func() { r.setGroup(name.AsNamespacedName(), nil) })
			}
		},
	})
	podHandler, podErr := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    r.podChanged,
		UpdateFunc: func(before, after any) { r.podChanged(before); r.podChanged(after) },
		DeleteFunc: r.podChanged,
	})
	utilruntime.Must(errors.Join(groupErr, podErr))

	go func() {
		if cache.WaitFor(ctx, "", groupHandler.HasSyncedChecker(), podHandler.HasSyncedChecker()) {
			close(f.synced)
		}
	}()
	return f
}

// HasSynced is true once the first lists are in the roster, not merely in the informers.
func (f *feed) HasSynced() bool { return cache.IsDone(f) }

// HasSyncedChecker is HasSynced for those who wait.
func (f *feed) HasSyncedChecker() cache.DoneChecker { return f }

// Name implements cache.DoneChecker.
func (*feed) Name() string { return "PodGroups and their members" }

// Done implements cache.DoneChecker.
func (f *feed) Done() <-chan struct{} { return f.synced }

func (r *Roster) podChanged(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if pod, ok := object.(*v1.Pod); ok {
		if _, isMember := gang.KeyOf(pod); isMember {
			r.update(func() { r.refresh(pod) })
		}
	}
}

func (r *Roster) setCRDInstalled(installed bool) {
	r.update(func() {
		r.crdMissing = !installed
		for _, g := range r.records {
			r.activate(g.pending()...) // For their message.
		}
	})
}
