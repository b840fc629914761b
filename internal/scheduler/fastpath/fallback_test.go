package fastpath

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr/funcr"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/util/flowcontrol"
	featuregatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func (r *rig) addNodes(n int) {
	for i := range n {
		r.Cache.AddNode(r.logger, objects.Node(fmt.Sprint("node-", i), objects.Resources{v1.ResourceCPU: "8", v1.ResourceMemory: "8Gi", gpu: "1"}))
	}
}

func stockPod() *objects.PodBuilder { return objects.OnlinePod("pod", "1", "1Gi").Scheduler("stock") }

// wantPath schedules the pod, and fails unless it falls back for that reason, or is a hit if there is none.
func (r *rig) wantPath(t *testing.T, pod *v1.Pod, want fallback) {
	t.Helper()
	before := countOf(pod, want)
	_, err := r.schedule(pod)
	if counted := countOf(pod, want) > before; r.fellBack != (want != "") || counted != r.fellBack {
		t.Errorf("want the fallback %q; fell back: %t, for that reason: %t, with the error %v", want, r.fellBack, counted, err)
	}
}

func TestPodsThatTakeUpstreamsPath(t *testing.T) {
	antiAffinity := &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
		{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "shunned"}}},
	}}}
	for _, tc := range []struct {
		name   string
		change func(*v1.Pod)
		want   fallback
	}{
		{"an ordinary pod does not", func(*v1.Pod) {}, ""},
		{"nor one whose volumes need no node", func(p *v1.Pod) {
			p.Spec.Volumes = []v1.Volume{{Name: "v", VolumeSource: v1.VolumeSource{EmptyDir: &v1.EmptyDirVolumeSource{}}}}
		}, ""},
		{"nor a nominated one", func(p *v1.Pod) { p.Status.NominatedNodeName = "node-1" }, ""},
		{"bound, to be resized", func(p *v1.Pod) { p.Spec.NodeName = "node-1" }, byResize},
		{"nor one with anti-affinity", func(p *v1.Pod) { p.Spec.Affinity = antiAffinity }, ""},
		{"nor one that another's names", func(p *v1.Pod) { p.Labels = map[string]string{"app": "shunned"} }, ""},
		{"nor one with a disk", func(p *v1.Pod) {
			p.Spec.Volumes = []v1.Volume{{Name: "v", VolumeSource: v1.VolumeSource{ISCSI: &v1.ISCSIVolumeSource{IQN: "disk"}}}}
		}, ""},
		{"nominated, with anti-affinity", func(p *v1.Pod) { p.Spec.Affinity, p.Status.NominatedNodeName = antiAffinity, "node-1" }, byPodAffinity},
		{"nor one with a spread constraint that no node meets", func(p *v1.Pod) {
			p.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{TopologyKey: "absent", MaxSkew: 1, WhenUnsatisfiable: v1.DoNotSchedule}}
		}, ""},
		{"refused before any node is looked at", func(p *v1.Pod) {
			p.Spec.Volumes = []v1.Volume{{Name: "v", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "missing"}}}}
		}, byPreFilter},
		{"of a DaemonSet", func(p *v1.Pod) {
			p.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
				NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{"node-1"}}}}},
			}}}
		}, byPreFilter},
		{"that needs a declared feature", func(p *v1.Pod) {
			p.Spec.Containers[0].RestartPolicyRules = []v1.ContainerRestartRule{{Action: v1.ContainerRestartRuleActionRestartAllContainers}}
		}, byDeclaredFeatures},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := newRig(t, testConfig(t), nil)
			r.addNodes(3)
			utilruntime.Must(r.Cache.AddPod(r.logger, objects.Pod("picky").On("node-0").With(func(p *v1.Pod) { p.Spec.Affinity = antiAffinity }).Obj()))
			r.wantPath(t, stockPod().With(tc.change).Obj(), tc.want)
		})
	}
}

func TestNoNodesAndScoreLogsAreUpstreams(t *testing.T) {
	r := newRig(t, testConfig(t), nil)
	r.wantPath(t, stockPod().Obj(), byNoNodes)
	r.addNodes(2)
	r.ctx = klog.NewContext(r.ctx, funcr.New(func(string, string) {}, funcr.Options{Verbosity: scoreLogLevel}))
	r.wantPath(t, stockPod().Obj(), byLogging)
}

func TestAResourceOfADeviceClassTakesUpstreamsPath(t *testing.T) {
	config := testConfig(t)
	// NodeResourcesFit reads DeviceClasses even without this plugin.
	config.Profiles[1].Plugins.MultiPoint.Enabled = without(config.Profiles[1].Plugins.MultiPoint.Enabled, "DynamicResources")
	r := newRig(t, config, nil)
	r.addNodes(2)
	pod := objects.Pod("pod").Container(objects.Resources{gpu: "1"})
	r.wantPath(t, pod.Scheduler(config.Profiles[1].SchedulerName).Obj(), "")

	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpus"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new(gpu)}}
	utilruntime.Must(r.client.Tracker().Add(class))
	go r.factory.Resource().V1().DeviceClasses().Informer().RunWithContext(r.ctx)
	await(func() bool {
		return r.Profiles["stock"].SharedDRAManager().DeviceClassResolver().GetDeviceClass(gpu) != nil
	})
	for _, profile := range config.Profiles[:2] {
		r.wantPath(t, pod.Scheduler(profile.SchedulerName).Obj(), byDevices)
	}
}

func without(plugins []schedulerconfig.Plugin, name string) (rest []schedulerconfig.Plugin) {
	for _, plugin := range plugins {
		if plugin.Name != name {
			rest = append(rest, plugin)
		}
	}
	return rest
}

// outsider stands for a plugin of another build.
type outsider struct{ preFilters int }

func (*outsider) Name() string { return "Outsider" }

func (o *outsider) PreFilter(context.Context, fwk.CycleState, *v1.Pod, []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	o.preFilters++
	return nil, fwk.NewStatus(fwk.Unschedulable, "not now")
}

func (*outsider) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

func (*outsider) Filter(context.Context, fwk.CycleState, *v1.Pod, fwk.NodeInfo) *fwk.Status {
	return nil
}

func (o *outsider) registry() frameworkruntime.Registry {
	return frameworkruntime.Registry{o.Name(): func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return o, nil }}
}

func TestProfilesThatTakeUpstreamsPath(t *testing.T) {
	for name, change := range map[string]func(*testing.T, *schedulerconfig.KubeSchedulerConfiguration){
		"an extender": func(_ *testing.T, c *schedulerconfig.KubeSchedulerConfiguration) {
			c.Extenders = []schedulerconfig.Extender{{}} // With no verbs it is never called.
		},
		"another way to count anti-affinity": func(t *testing.T, _ *schedulerconfig.KubeSchedulerConfiguration) {
			featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.InterPodAffinityHostnameFastPath, true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := testConfig(t)
			change(t, config)
			r := newRig(t, config, (&outsider{}).registry())
			r.addNodes(2)
			r.wantPath(t, stockPod().Obj(), byProfile)
		})
	}
}

func TestOnlyTheCyclesOfANativePodGroupTakeUpstreamsPath(t *testing.T) {
	featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.GenericWorkload, true)
	for seed := range uint64(4) {
		var covered tally
		if err := newWorld(t, testConfig(t), seed, "").run(&covered); err != nil || covered.placed == 0 {
			t.Errorf("seed %d: %+v, %v", seed, covered, err)
		}
	}
	r, state := newRig(t, testConfig(t), nil), framework.NewCycleState()
	r.addNodes(2)
	r.wantPath(t, stockPod().Obj(), "")
	state.SetPodGroupSchedulingCycle(framework.NewCycleState())
	if _, err := r.SchedulePod(r.ctx, r.Profiles["stock"], state, queued(stockPod().Obj())); err != nil || !r.fellBack {
		t.Errorf("a member fell back: %t, with the error %v", r.fellBack, err)
	}
}

func TestPreFilterRunsOnceForAPodThatFallsBack(t *testing.T) {
	config, plugin := testConfig(t), &outsider{}
	config.Profiles[0].Plugins.PreFilter.Enabled = []schedulerconfig.Plugin{{Name: plugin.Name()}}
	r := newRig(t, config, plugin.registry())
	r.addNodes(2)
	_, err := r.schedule(stockPod().Obj())
	if want := "0/2 nodes are available: not now."; fmt.Sprint(err) != want || plugin.preFilters != 1 {
		t.Errorf("got %q after %d calls, want %q after one", err, plugin.preFilters, want)
	}
}

func TestARefusalCountsAllPodsOnlyForAPostFilterThatMayNeedIt(t *testing.T) {
	const ebbs = "QoSAwarePreemption"
	for _, postFilter := range []string{names.DefaultPreemption, ebbs} {
		path := filepath.Join(t.TempDir(), "config.yaml")
		utilruntime.Must(os.WriteFile(path, []byte(`
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: stock
  plugins:
    multiPoint:
      disabled: [{name: DefaultPreemption}, {name: PrioritySort}]
      enabled: [{name: `+postFilter+`}, {name: Coscheduling}]
`), 0o600))
		loaded, _, err := config.Load(path, testRegistry(qos.Classifier{}))
		utilruntime.Must(err)
		r := newRig(t, loaded, nil)
		r.addNodes(1)
		r.wantPath(t, stockPod().With(func(p *v1.Pod) {
			p.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{TopologyKey: "absent", MaxSkew: 1, WhenUnsatisfiable: v1.DoNotSchedule}}
		}).Obj(), "")
		if _, err := r.state.Read("PreFilter" + names.PodTopologySpread); (err != nil) != (postFilter == ebbs) {
			t.Errorf("with %s, reading the plugin's state gives %v", postFilter, err)
		}
	}
}

func TestPastTheLimitAClassIsEvaluatedWhenItComesAgain(t *testing.T) {
	r := newRig(t, testConfig(t), nil)
	r.path.limiter = newClassLimiter{flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(1, 1, r.clock)}
	r.addNodes(fewNodes + 1)
	sized := func(profile, cpu string) *objects.PodBuilder {
		return objects.OnlinePod("pod", cpu, "1Gi").Scheduler(profile)
	}
	r.wantPath(t, sized("ebb-native", "1").Obj(), "")
	r.wantPath(t, sized("ebb-native", "2").Obj(), "") // Its constraints are known.
	for _, unlike := range []*v1.Pod{sized("ebb-native", "1").Tolerating("x").Obj(), sized("stock", "1").Obj()} {
		r.wantPath(t, unlike, byNewClass)
		r.wantPath(t, unlike, "")
	}
}

func TestConsidersEveryNodeWhateverThePercentage(t *testing.T) {
	config := testConfig(t)
	config.PercentageOfNodesToScore = new(int32(1))
	r := newRig(t, config, nil)
	r.addNodes(600)
	r.Cache.AddNode(r.logger, objects.Node("roomy", objects.Native("64", "64Gi")))
	if got, err := r.schedule(stockPod().Obj()); err != nil || got.SuggestedHost != "roomy" || got.FeasibleNodes != 601 {
		t.Errorf("got %+v, %v, want roomy out of 601", got, err)
	}
}

func TestEqualNodesTakeTurns(t *testing.T) {
	r := newRig(t, testConfig(t), nil)
	r.addNodes(5)
	winners := map[string]bool{}
	for range 5 {
		got, _ := r.schedule(stockPod().Obj()) // An error leaves the host empty.
		winners[got.SuggestedHost] = true
	}
	if len(winners) != 5 {
		t.Errorf("five pods went to %v", winners)
	}
}

// A plugin asks for wake-ups in the cycle, so it would never hear of a change that came between the two.
func TestAReportThatChangesMidCycleIsNotMissed(t *testing.T) {
	r := newRig(t, testConfig(t), nil)
	r.addNodes(2)
	pod := objects.ReclaimedPod("pod", "1000", "1Gi").Scheduler("ebb-native").Obj()
	r.putReport(objects.CNR("node-0", nil))
	r.wantPath(t, pod, "")

	// The first node is judged live anyway. The change is to the other.
	r.putReport(objects.CNR("node-1", nil))
	r.wantPath(t, pod, "")
	late := r.path.nodes.names[1]
	preparer := r.path.profiles["ebb-native"].preparer
	preparer.preFilters = &beforePreFilter{preparer.preFilters, func() { r.putReport(objects.CNR(late, objects.Lent("1000", "1Gi"))) }}
	if got, err := r.SchedulePod(r.ctx, r.Profiles["ebb-native"], framework.NewCycleState(), queued(pod)); got.SuggestedHost != late {
		t.Errorf("got %+v, %v, want %s", got, err, late)
	}
}

type beforePreFilter struct {
	framework.Framework
	do func()
}

func (b *beforePreFilter) RunPreFilterPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	b.do()
	return b.Framework.RunPreFilterPlugins(ctx, state, pod)
}
