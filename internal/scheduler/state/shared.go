package state

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/kube"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/disruptions"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/gangs"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/quotas"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// Options tell a scheduler's state what no handle does, and replace what it reads in tests and what-if runs.
type Options struct {
	Clock clock.WithDelayedExecution
	// CRDClient defaults to one for the scheduler's kubeconfig.
	CRDClient dynamic.Interface
	// Profiles names all of the scheduler's. The default is those that run one of ebb's plugins.
	Profiles sets.Set[string]
}

// Install sets the options of the scheduler that will be built on the factory.
func Install(factory informers.SharedInformerFactory, options Options) { sharedIn(factory, options) }

// WatchedResources returns those that the stores of the factory's scheduler list and watch.
func WatchedResources(factory informers.SharedInformerFactory) []schema.GroupVersionResource {
	return slices.Collect(maps.Keys(sharedIn(factory, Options{Clock: clock.RealClock{}}).storesNow()))
}

// A store is kept current by an informer of its own.
type store interface {
	Run(context.Context)
	// Synced are done once the first lists are in the store, and not merely in its informers.
	Synced() []cache.DoneChecker
}

// shared lives in the scheduler's informer factory, which is the one thing that all of
// its handles have in common, also in other people's builds. Passing for an informer there,
// it is started with the others, and nothing is scheduled before its stores are complete.
type shared struct {
	cache.SharedIndexInformer // nil: the factory calls only the methods below

	options Options
	faults  *kube.Dedup
	synced  chan struct{}
	// quotas is read for each comparison in the queue, and so without the lock.
	quotas atomic.Pointer[quotas.Ledger]

	mu          sync.Mutex
	stores      map[schema.GroupVersionResource]store
	reports     *reports.Source
	summarizer  *usage.Summarizer
	gangs       *gangs.Manager
	disruptions *disruptions.Tracker
	plugins     map[pluginKey]fwk.Plugin
	// profiles is complete before the scheduler runs.
	profiles sets.Set[string]
}

type pluginKey struct{ profile, name string }

// factoryKey is the type under which the factory files the state.
type factoryKey struct{ runtime.Unknown }

func sharedIn(factory informers.SharedInformerFactory, options Options) *shared {
	return factory.InformerFor(&factoryKey{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return &shared{
			options: options, faults: kube.NewDedup(math.MaxInt64), synced: make(chan struct{}),
			stores: map[schema.GroupVersionResource]store{}, plugins: map[pluginKey]fwk.Plugin{}, profiles: options.Profiles.Clone(),
		}
	}).(*shared)
}

func (s *shared) storesNow() map[schema.GroupVersionResource]store {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.stores)
}

func (s *shared) RunWithContext(ctx context.Context) {
	var running sync.WaitGroup
	var checkers []cache.DoneChecker
	for _, store := range s.storesNow() {
		running.Go(func() { store.Run(ctx) })
		checkers = append(checkers, store.Synced()...)
	}
	if cache.WaitFor(ctx, "", checkers...) {
		close(s.synced)
	}
	running.Wait()
}

func (s *shared) HasSynced() bool                      { return cache.IsDone(s) }
func (s *shared) HasSyncedChecker() cache.DoneChecker  { return s }
func (s *shared) Done() <-chan struct{}                { return s.synced }
func (*shared) Name() string                           { return "the state of ebb's plugins" }
func (*shared) SetTransform(cache.TransformFunc) error { return nil }
