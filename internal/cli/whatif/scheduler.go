// Package whatif runs the real scheduler's plugins on a snapshot, one pod at a
// time and by hand. It holds no scheduling rule of its own.
package whatif

import (
	"context"
	"fmt"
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
	"github.com/ebb-scheduler/ebb/internal/configfile"
	"github.com/ebb-scheduler/ebb/internal/listfirst"
	"github.com/ebb-scheduler/ebb/internal/preempt/tracker"
	"github.com/ebb-scheduler/ebb/internal/profile"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/registry"
	"github.com/ebb-scheduler/ebb/internal/roster"
	"github.com/ebb-scheduler/ebb/internal/usage"
)

// A Scheduler is a scheduler that is never run, on a cluster that is only a copy.
// It is not safe for concurrent use, and stops with the context it was built with.
type Scheduler struct {
	Snapshot   *snapshot.Snapshot
	Classifier qos.Classifier

	upstream   *scheduler.Scheduler
	nodes      *schedulercache.Snapshot
	replica    *replica.Replica
	factory    informers.SharedInformerFactory
	reports    *cnr.Source
	meter      *usage.Meter
	podEvents  chan watch.Event
	queueSort  fwk.LessFunc
	stockAdded bool
	// plugins holds ebb's plugins by profile, as the framework does not give them back.
	plugins map[string][]fwk.Plugin
	// deciders holds each profile's Filter and Permit plugins.
	deciders map[string][]schedulerconfig.Plugin
}

// Start returns a scheduler that has read the snapshot. If the config leaves the
// default scheduler's pods to another, they are judged by the stock profile.
func Start(ctx context.Context, s *snapshot.Snapshot, config *schedulerconfig.KubeSchedulerConfiguration, classifier qos.Classifier) (*Scheduler, error) {
	profiles := config.Profiles
	addStock := !slices.ContainsFunc(profiles, func(p schedulerconfig.KubeSchedulerProfile) bool { return p.SchedulerName == v1.DefaultSchedulerName })
	if addStock {
		stock, err := stockProfile(ctx, profiles[0], classifier)
		if err != nil {
			return nil, err
		}
		profiles = append(slices.Clone(profiles), stock)
	}
	w, err := assemble(ctx, s, profiles, config.Extenders, classifier, registry.New(classifier))
	if err != nil {
		return nil, err
	}
	w.stockAdded, w.queueSort = addStock, w.upstream.Profiles[profiles[0].SchedulerName].QueueSortFunc()
	w.factory.StartWithContext(ctx)
	if synced := w.factory.WaitForCacheSyncWithContext(ctx); synced.Err != nil {
		return nil, synced.Err
	}
	return w, w.upstream.WaitForHandlersSync(ctx)
}

// stockProfile returns upstream's default profile, but with the other's queue
// sort: all profiles of a scheduler must have the same.
func stockProfile(ctx context.Context, other schedulerconfig.KubeSchedulerProfile, classifier qos.Classifier) (stock schedulerconfig.KubeSchedulerProfile, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	alone, err := assemble(ctx, snapshot.New(time.Time{}), []schedulerconfig.KubeSchedulerProfile{other}, nil, classifier, registry.New(classifier))
	if err != nil {
		return stock, err
	}
	config, err := configfile.Default()
	if err != nil {
		return stock, err
	}
	stock = config.Profiles[0]
	stock.Plugins.QueueSort = alone.upstream.Profiles[other.SchedulerName].ListPlugins().QueueSort
	stock.Plugins.QueueSort.Disabled = []schedulerconfig.Plugin{{Name: profile.All}}
	for _, args := range other.PluginConfig {
		if args.Name == stock.Plugins.QueueSort.Enabled[0].Name {
			stock.PluginConfig = append(stock.PluginConfig, args)
		}
	}
	return stock, nil
}

// NotesOn says what to bear in mind about the verdict on a pod.
func (w *Scheduler) NotesOn(pod *v1.Pod) []string {
	if w.stockAdded && pod.Spec.SchedulerName == v1.DefaultSchedulerName {
		return []string{"the config has no profile named " + v1.DefaultSchedulerName + ", so pods that name it, or no scheduler, were judged by the stock profile"}
	}
	return nil
}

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
	roster.Install(ctx, w.factory, dynamicClient, frozenClock{at: s.Taken})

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

// pluginOf returns the profile's plugin that has T's methods.
func pluginOf[T any](w *Scheduler, profile string) (found T, ok bool) {
	for _, plugin := range w.plugins[profile] {
		if found, ok = plugin.(T); ok {
			break
		}
	}
	return found, ok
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
