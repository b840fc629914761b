package preemption

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/disruption"
	"k8s.io/kubernetes/pkg/controller/replicaset"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/test/objects"
	"github.com/ebb-scheduler/ebb/test/testenv"
)

var (
	stormWaves   = flag.Int("storm.waves", 5, "Waves of 20 preemptors in the storm.")
	stormCompare = flag.Bool("storm.compare", false, "Run the whole storm under DefaultPreemption, not only until it breaks a budget.")
)

// The services fill the nodes exactly, and a wave asks for more than all their budgets allow.
const (
	stormNodes, stormNodeCPUs       = 10, 8
	services, replicas, unavailable = 8, 10, 2
	waveSize                        = 20
)

func TestStorm(t *testing.T) {
	t.Run("QoSAwarePreemption exceeds no budget", func(t *testing.T) {
		got := storm(t, defaultConfig(), false)
		if got.overBudget > 0 {
			t.Errorf("%d pods went over budget", got.overBudget)
		}
		if preempted := got.disrupted - got.drained; preempted < *stormWaves*5 || got.drained == 0 {
			t.Errorf("only %d pods were preempted and %d drained, which is no storm", preempted, got.drained)
		}
	})
	t.Run("the watcher catches DefaultPreemption", func(t *testing.T) {
		if got := storm(t, configHeader+"profiles: [{schedulerName: "+testenv.SchedulerName+"}]", !*stormCompare); got.overBudget == 0 {
			t.Error("no pod went over budget")
		}
	})
}

type stormResult struct{ preemptors, restarts, drained, disrupted, overBudget int }

// storm sends waves of short-lived urgent pods into a full cluster, while
// drains evict replicas and the scheduler is killed in every third wave.
func storm(t *testing.T, config string, stopOnceOverBudget bool) (result stormResult) {
	stage := setUp(t, story{given: addServices})
	s := stage.scenes[0]
	ctx, stop := context.WithCancel(klog.NewContext(s.Ctx, logr.Discard()))
	var actors sync.WaitGroup
	defer actors.Wait()
	defer stop()

	factory := informers.NewSharedInformerFactoryWithOptions(s.Client, 0, informers.WithNamespace(s.name))
	pods := factory.Core().V1().Pods()
	watcher := &budgetWatcher{healthy: map[string]sets.Set[types.UID]{}}
	for _, handler := range []cache.ResourceEventHandler{watcher, kubelets(ctx, s)} {
		_, err := pods.Informer().AddEventHandler(handler)
		s.Must(err)
	}
	factory.Start(ctx.Done())
	runControllers(ctx, s, &actors)
	scheduler := s.Scheduler(config)
	waitHealthy := func(atLeast int) {
		s.EventuallyWithin(3*time.Minute, func() error {
			if healthy := watcher.totalHealthy(); healthy < atLeast {
				return fmt.Errorf("%d replicas are healthy, want %d", healthy, atLeast)
			}
			return nil
		})
	}
	waitHealthy(services * replicas)

	var drained atomic.Int64
	for range 2 {
		actors.Go(func() { drainAtRandom(ctx, s, pods.Lister(), &drained) })
	}
	for wave := range *stormWaves {
		for i := range waveSize {
			s.add(urgent(1 + i%2).With(named(fmt.Sprintf("urgent-%d-%d", wave, i))))
			if result.preemptors++; wave%3 == 1 && i == waveSize/2 {
				scheduler.Kill()
				result.restarts++
				scheduler = s.Scheduler(config)
			}
		}
		s.EventuallyWithin(3*time.Minute, func() error {
			left, err := s.Client.CoreV1().Pods(s.name).List(s.Ctx, metav1.ListOptions{LabelSelector: "!app", FieldSelector: "spec.nodeName=", ResourceVersion: "0"})
			if err == nil && len(left.Items) > 0 {
				return fmt.Errorf("%d urgent pods wait, one with %q", len(left.Items), testenv.Unschedulable(&left.Items[0]))
			}
			return err
		})
		if _, over := watcher.counts(); over > 0 && stopOnceOverBudget {
			break
		}
		waitHealthy(services*replicas - 6)
	}

	result.drained = int(drained.Load())
	result.disrupted, result.overBudget = watcher.counts()
	t.Logf("%d preemptors and %d restarts: %d healthy replicas went, %d of them by drains; %d went over budget",
		result.preemptors, result.restarts, result.disrupted, result.drained, result.overBudget)
	return result
}

func addServices(s *scene) {
	for range stormNodes {
		s.nodeOf(objects.Native(fmt.Sprint(stormNodeCPUs), "16Gi"))
	}
	for i := range services {
		meta := metav1.ObjectMeta{Name: fmt.Sprint("service-", i), Labels: map[string]string{"app": fmt.Sprint("service-", i)}}
		selector := &metav1.LabelSelector{MatchLabels: meta.Labels}
		_, err := s.Client.AppsV1().ReplicaSets(s.name).Create(s.Ctx, &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{
			Replicas: ptr.To[int32](replicas), Selector: selector,
			Template: v1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels},
				Spec:       objects.OnlinePod("", "1", "").Scheduler(s.SchedulerName).Obj().Spec,
			},
		}}, metav1.CreateOptions{})
		s.Must(err)
		_, err = s.Client.PolicyV1().PodDisruptionBudgets(s.name).Create(s.Ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: meta,
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector, MaxUnavailable: ptr.To(intstr.FromInt32(unavailable))},
		}, metav1.CreateOptions{})
		s.Must(err)
	}
}

// runControllers runs upstream's ReplicaSet and disruption controllers on the scene's namespace.
func runControllers(ctx context.Context, s *scene, actors *sync.WaitGroup) {
	factory := informers.NewSharedInformerFactoryWithOptions(s.Client, 0, informers.WithNamespace(s.name))
	core, apps := factory.Core().V1(), factory.Apps().V1()
	replicaSets := replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), core.Pods(), s.Client, replicaset.BurstReplicas)
	// Only owners other than the built-in ones need a REST mapper and a scale client.
	budgets := disruption.NewDisruptionController(ctx, core.Pods(), factory.Policy().V1().PodDisruptionBudgets(),
		core.ReplicationControllers(), apps.ReplicaSets(), apps.Deployments(), apps.StatefulSets(), s.Client, nil, nil, s.Client.Discovery())
	factory.Start(ctx.Done())
	actors.Go(func() { replicaSets.Run(ctx, 4) })
	actors.Go(func() { budgets.Run(ctx, 1) })
}

// kubelets start bound pods, finish urgent ones, and take their time to stop any.
func kubelets(ctx context.Context, s *scene) cache.ResourceEventHandler {
	pods := s.Client.CoreV1().Pods(s.name)
	later := func(least time.Duration, act func()) { time.AfterFunc(wait.Jitter(least, 2), act) }
	// A call fails only if the pod has gone meanwhile or the storm is over.
	remove := func(p *v1.Pod) func() { return func() { _ = pods.Delete(ctx, p.Name, *metav1.NewDeleteOptions(0)) } }
	react := func(before, p *v1.Pod) {
		switch {
		case p.DeletionTimestamp != nil && before.DeletionTimestamp == nil:
			later(150*time.Millisecond, remove(p))
		case p.Spec.NodeName == "" || before.Spec.NodeName != "":
		case p.Labels["app"] == "":
			later(150*time.Millisecond, remove(p))
		default:
			later(20*time.Millisecond, func() {
				const ready = `{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}`
				_, _ = pods.Patch(ctx, p.Name, types.StrategicMergePatchType, []byte(ready), metav1.PatchOptions{}, "status")
			})
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(p any) { react(&v1.Pod{}, p.(*v1.Pod)) },
		UpdateFunc: func(before, p any) { react(before.(*v1.Pod), p.(*v1.Pod)) },
	}
}

func drainAtRandom(ctx context.Context, s *scene, pods corelisters.PodLister, drained *atomic.Int64) {
	wait.JitterUntilWithContext(ctx, func(context.Context) {
		if all, _ := pods.List(labels.Everything()); len(all) > 0 {
			if p := all[rand.IntN(len(all))]; isHealthyReplica(p) && s.drain(p.Name) == nil {
				drained.Add(1)
			}
		}
	}, 300*time.Millisecond, 1, true)
}

// A budgetWatcher counts healthy replicas from the API server's ordered stream
// of pod changes. It reads no budget's status and uses none of the plugin's code.
type budgetWatcher struct {
	mu                    sync.Mutex
	healthy               map[string]sets.Set[types.UID] // by service
	disrupted, overBudget int
}

func isHealthyReplica(p *v1.Pod) bool {
	for _, c := range p.Status.Conditions {
		if c.Type == v1.PodReady && c.Status == v1.ConditionTrue {
			return p.DeletionTimestamp == nil && p.Labels["app"] != ""
		}
	}
	return false
}

func (w *budgetWatcher) OnAdd(p any, _ bool) { w.OnUpdate(nil, p) }
func (w *budgetWatcher) OnUpdate(_, p any)   { w.see(p.(*v1.Pod), isHealthyReplica(p.(*v1.Pod))) }
func (w *budgetWatcher) OnDelete(p any)      { w.see(p.(*v1.Pod), false) }

func (w *budgetWatcher) see(p *v1.Pod, healthy bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	service := p.Labels["app"]
	if w.healthy[service] == nil {
		w.healthy[service] = sets.New[types.UID]()
	}
	switch members := w.healthy[service]; {
	case healthy:
		members.Insert(p.UID)
	case members.Has(p.UID):
		w.disrupted++
		if members.Delete(p.UID); members.Len() < replicas-unavailable {
			w.overBudget++
		}
	}
}

func (w *budgetWatcher) totalHealthy() (total int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, members := range w.healthy {
		total += members.Len()
	}
	return total
}

func (w *budgetWatcher) counts() (disrupted, overBudget int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.disrupted, w.overBudget
}
