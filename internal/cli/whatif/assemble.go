package whatif

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/cli/replica"
	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/listfirst"
	"github.com/ebb-scheduler/ebb/internal/preempt/tracker"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/roster"
	"github.com/ebb-scheduler/ebb/internal/usage"
	"github.com/ebb-scheduler/ebb/pkg/plugins/coscheduling"
)

// assemble builds a scheduler whose informers have not started.
func assemble(ctx context.Context, s *snapshot.Snapshot, profiles []schedulerconfig.KubeSchedulerProfile, extenders []schedulerconfig.Extender,
	classifier qos.Classifier, plugins frameworkruntime.Registry,
) (*Scheduler, error) {
	w := &Scheduler{
		Snapshot: s, Classifier: classifier,
		nodes: schedulercache.NewEmptySnapshot(), replica: replica.New(s),
		meter:     usage.NewMeter(classifier, usage.Plain, nil, nil),
		podEvents: make(chan watch.Event), plugins: map[string][]fwk.Plugin{}, deciders: map[string][]schedulerconfig.Plugin{},
	}
	client, err := kubernetes.NewForConfig(w.replica.Config())
	if err != nil {
		return nil, err
	}
	dynamicClient, err := dynamic.NewForConfig(w.replica.Config())
	if err != nil {
		return nil, err
	}

	// What is in the factory first is what the plugins get.
	w.factory = informers.NewSharedInformerFactory(client, 0)
	w.factory.InformerFor(&v1.Pod{}, w.podInformer)
	w.reports = cnr.Install(ctx, w.factory, dynamicClient, frozenClock{at: s.Taken})
	tracker.For(w.factory, frozenClock{at: s.Taken})
	plugins = maps.Clone(plugins)
	build := plugins[coscheduling.Name]
	plugins[coscheduling.Name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		// Only now: a roster that no plugin has asked for has no queue to act on.
		roster.Install(ctx, w.factory, dynamicClient, frozenClock{at: s.Taken})
		return build(ctx, args, handle)
	}

	w.upstream, err = scheduler.New(ctx, client, w.factory, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithKubeConfig(w.replica.Config()),
		scheduler.WithProfiles(profiles...),
		scheduler.WithExtenders(muted(extenders)...),
		scheduler.WithFrameworkOutOfTreeRegistry(w.keeping(plugins)),
		scheduler.WithNodeInfoSnapshot(w.nodes))
	if err != nil {
		return nil, fmt.Errorf("assemble the scheduler: %w", err)
	}
	for name, built := range w.upstream.Profiles {
		points := built.ListPlugins()
		w.deciders[name] = slices.Concat(points.Filter.Enabled, points.Permit.Enabled)
	}
	return w, nil
}

// podInformer shares the snapshot's pods instead of decoding a copy of each, and
// hears of the victims that go.
func (w *Scheduler) podInformer(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
	list := func(context.Context, metav1.ListOptions) (runtime.Object, error) {
		all := &metainternal.List{}
		for _, pod := range w.Snapshot.Objects(snapshot.Pods) {
			all.Items = append(all.Items, pod)
		}
		return all, nil
	}
	follow := func(context.Context, metav1.ListOptions) (watch.Interface, error) {
		return watch.NewProxyWatcher(w.podEvents), nil
	}
	return cache.NewSharedIndexInformer(listfirst.Source(list, follow), &v1.Pod{}, 0, cache.Indexers{})
}

// keeping returns factories that also put what they build in w.plugins.
func (w *Scheduler) keeping(factories frameworkruntime.Registry) frameworkruntime.Registry {
	keeping := frameworkruntime.Registry{}
	for name, build := range factories {
		keeping[name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			plugin, err := build(ctx, args, handle)
			w.plugins[handle.ProfileName()] = append(w.plugins[handle.ProfileName()], plugin)
			return plugin, err
		}
	}
	return keeping
}

// muted keeps what extenders mean for upstream's resource filter, and calls none:
// they are other people's servers, and may act on what they are asked.
func muted(extenders []schedulerconfig.Extender) []schedulerconfig.Extender {
	var quiet []schedulerconfig.Extender
	for _, extender := range extenders {
		quiet = append(quiet, schedulerconfig.Extender{ManagedResources: extender.ManagedResources})
	}
	return quiet
}

// frozenClock stands at the snapshot's moment, so no wait or charge runs out.
type frozenClock struct {
	clock.RealClock
	at time.Time
}

func (c frozenClock) Now() time.Time                  { return c.at }
func (c frozenClock) Since(t time.Time) time.Duration { return c.at.Sub(t) }

func (c frozenClock) AfterFunc(_ time.Duration, f func()) clock.Timer {
	return c.RealClock.AfterFunc(math.MaxInt64, f)
}
