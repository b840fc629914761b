package fastpath

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/hooks"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// A rig is a real scheduler with the fast path, whose loop and informers the test plays.
type rig struct {
	*scheduler.Scheduler
	ctx      context.Context
	logger   klog.Logger
	path     *Path
	client   *fake.Clientset
	factory  informers.SharedInformerFactory
	snapshot *schedulercache.Snapshot
	clock    *clocktesting.FakeClock

	reports       *reports.Source
	reportEvents  *watch.FakeWatcher
	reportVersion int

	// topologies are the latest that the fast path has been told of.
	topologies     atomic.Pointer[reports.View]
	topologyEvents *watch.FakeWatcher

	// state is the last cycle's, and fellBack whether that took upstream's path.
	state    fwk.CycleState
	fellBack bool
	upstream func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)
}

func testConfig(t testing.TB) *schedulerconfig.KubeSchedulerConfiguration {
	t.Helper()
	config, _, err := config.Load("testdata/profiles.yaml", testRegistry(qos.Classifier{}))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// tierAnnotation is an operator's own, whose value "batch" means reclaimed.
const tierAnnotation = "example.com/tier"

func testClassifier() qos.Classifier {
	var flags qos.Flags
	set := pflag.NewFlagSet("", pflag.PanicOnError)
	flags.AddTo(set)
	utilruntime.Must(set.Set("pod-annotation-qos-level-reclaimed-selector", tierAnnotation+"=batch"))
	classifier, err := flags.Classifier(klog.Logger{})
	utilruntime.Must(err)
	return classifier
}

func newRig(t testing.TB, config *schedulerconfig.KubeSchedulerConfiguration, extra frameworkruntime.Registry) *rig {
	t.Helper()
	r := &rig{
		client: fake.NewSimpleClientset(), snapshot: schedulercache.NewEmptySnapshot(), reportEvents: watch.NewFake(), topologyEvents: watch.NewFake(),
		clock: clocktesting.NewFakeClock(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)),
	}
	r.ctx = klog.NewContext(t.Context(), r.logger) // The zero logger discards.
	r.factory = informers.NewSharedInformerFactory(r.client, 0)

	custom := dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
		report.Resource: "CustomNodeResourceList", report.NRTResource: "NodeResourceTopologyList",
	})
	custom.PrependWatchReactor(report.Resource.Resource, clienttesting.DefaultWatchReactor(r.reportEvents, nil))
	custom.PrependWatchReactor(report.NRTResource.Resource, clienttesting.DefaultWatchReactor(r.topologyEvents, nil))
	state.Install(r.factory, state.Options{Clock: r.clock, CRDClient: custom})

	classifier := testClassifier()
	plugins := testRegistry(classifier)
	utilruntime.Must(plugins.Merge(extra))
	r.path = New(config.Profiles, classifier)
	var err error
	r.Scheduler, err = scheduler.New(r.ctx, r.client, r.factory, nil,
		func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithKubeConfig(&rest.Config{}),
		scheduler.WithProfiles(config.Profiles...),
		scheduler.WithExtenders(config.Extenders...),
		scheduler.WithPercentageOfNodesToScore(config.PercentageOfNodesToScore),
		scheduler.WithFrameworkOutOfTreeRegistry(plugins),
		scheduler.WithNodeInfoSnapshot(r.snapshot))
	if err != nil {
		t.Fatal(err)
	}
	if err := hooks.InstallFastPath(r.ctx, r.Scheduler, r.path.Attach); err != nil {
		t.Fatal(err)
	}
	if r.reports, err = state.For(r.Profiles[config.Profiles[0].SchedulerName]).Reports(r.ctx); err != nil {
		t.Fatal(err)
	}
	topologies, err := state.For(r.Profiles[config.Profiles[0].SchedulerName]).Topologies(r.ctx)
	if err != nil {
		t.Fatal(err)
	}
	r.topologies.Store(topologies.View())
	topologies.Subscribe(func(reports.Change) { r.topologies.Store(topologies.View()) })
	go r.reports.Run(r.ctx)
	go topologies.Run(r.ctx)
	r.upstream = r.path.upstream
	r.path.upstream = func(ctx context.Context, built framework.Framework, state fwk.CycleState, pod *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
		r.fellBack = true
		return r.upstream(ctx, built, state, pod)
	}
	return r
}

func queued(pod *v1.Pod) *framework.QueuedPodInfo {
	info, err := framework.NewPodInfo(pod)
	utilruntime.Must(err)
	return &framework.QueuedPodInfo{PodInfo: info}
}

// schedule does what the scheduling loop does up to the choice of a node.
func (r *rig) schedule(pod *v1.Pod) (scheduler.ScheduleResult, error) {
	utilruntime.Must(r.Cache.UpdateSnapshot(r.logger, r.snapshot))
	r.state, r.fellBack = framework.NewCycleState(), false
	return r.SchedulePod(r.ctx, r.Profiles[pod.Spec.SchedulerName], r.state, queued(pod))
}

// putReport returns once the plugins can see the report.
func (r *rig) putReport(report *nodev1alpha1.CustomNodeResource) {
	r.reportVersion++
	report.ResourceVersion = strconv.Itoa(r.reportVersion)
	r.reportEvents.Modify(asUnstructured(report))
	await(func() bool {
		seen := r.reports.View().Get(report.Name)
		return seen != nil && seen.ResourceVersion == report.ResourceVersion && r.topologyIsCurrent(report.Name)
	})
}

func (r *rig) deleteReport(report *nodev1alpha1.CustomNodeResource) {
	r.reportEvents.Delete(asUnstructured(report))
	await(func() bool { return r.reports.View().Get(report.Name) == nil && r.topologyIsCurrent(report.Name) })
}

func (r *rig) putTopology(nrt *objects.NRTBuilder) {
	object := nrt.Unstructured()
	r.topologyEvents.Modify(object)
	await(func() bool {
		seen := r.topologies.Load().Get(object.GetName())
		return seen != nil && seen.Topology.Digest == nrt.Topology().Digest
	})
}

// topologyIsCurrent is true once the topologies have followed the node's report.
func (r *rig) topologyIsCurrent(node string) bool {
	seen, fallback := r.topologies.Load().Get(node), r.reports.View().Get(node)
	if seen == nil {
		return fallback == nil
	}
	return seen.Topology.NRT != nil || fallback != nil && seen.Topology.Digest == fallback.Topology.Digest
}

func asUnstructured(report *nodev1alpha1.CustomNodeResource) *unstructured.Unstructured {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(report)
	utilruntime.Must(err)
	return &unstructured.Unstructured{Object: fields}
}

// await waits for another goroutine that has nothing else to do.
func await(done func() bool) {
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Microsecond) {
		if time.Now().After(deadline) {
			panic("an informer has not caught up in a minute")
		}
	}
}
