// Package sharing tests CapacityScheduling, with preemption and gangs, and the status of ElasticQuotas.
package sharing

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, cluster.Options{}) }

const config = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: ebb-scheduler
  plugins:
    multiPoint:
      enabled: [{name: QoSAwareNodeResourcesFit}, {name: CapacityScheduling}, {name: QoSAwarePreemption}, {name: Coscheduling}]
      disabled: [{name: DefaultPreemption}, {name: PrioritySort}]
`

const withinShare = "victims are within their namespace's share"

var teams = []string{"a", "b", "c"}

// A world is a cluster with the namespaces a, b and c. It stands in for the kubelets and for the pods' owners.
type world struct {
	*testenv.Env
	scheduler *cluster.Scheduler
	// templates are what each pod was made from.
	templates map[types.UID]*objects.PodBuilder
	evictions int
}

func newWorld(t testing.TB) *world {
	w := worldIn(testenv.New(t))
	for _, resource := range []schema.GroupVersionResource{sharing.Resource, gang.Resource} {
		w.Must(w.InstallCRDOf(w.Ctx, resource))
		t.Cleanup(func() {
			for _, team := range teams {
				w.Must(w.Dynamic.Resource(resource).Namespace(team).DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
			}
		})
	}
	return w
}

func worldIn(e *testenv.Env) *world {
	for _, team := range teams {
		e.Must(e.Apply(e.Ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: "+team+"}}"))
	}
	return &world{Env: e, templates: map[types.UID]*objects.PodBuilder{}}
}

func (w *world) start() { w.scheduler = w.Scheduler(config, "--v=2") }

func cpus(count int) objects.Resources  { return objects.Native(strconv.Itoa(count), "") }
func cores(count int) objects.Resources { return objects.Lent(strconv.Itoa(1000*count), "") }

// node adds one with that many CPUs of its own, which offers that many cores.
func (w *world) node(name string, own, offer int) {
	w.AddNode(name, objects.Resources{v1.ResourceCPU: strconv.Itoa(own), v1.ResourceMemory: "64Gi", v1.ResourcePods: "300"})
	w.offer(name, offer)
}

func (w *world) offer(node string, cores int) {
	w.Lend(node, objects.Lent(strconv.Itoa(1000*cores), "64Gi"))
}

func (w *world) quota(team string, least, most objects.Resources) *unstructured.Unstructured {
	w.T.Helper()
	return w.apply(objects.ElasticQuota(team, least, most))
}

func (w *world) apply(quota *unstructured.Unstructured) *unstructured.Unstructured {
	w.T.Helper()
	stored, err := w.Dynamic.Resource(sharing.Resource).Namespace(quota.GetNamespace()).Apply(w.Ctx, quota.GetName(), quota, metav1.ApplyOptions{FieldManager: "test"})
	w.Must(err)
	return stored
}

func (w *world) group(team, name string, minMember int) {
	group := objects.PodGroup(name, minMember)
	group.Namespace = team
	w.Must(w.CreatePodGroup(w.Ctx, group))
}

func batch(team string, cores int) *objects.PodBuilder {
	return objects.ReclaimedPod("", strconv.Itoa(1000*cores), "1Mi").Namespace(team)
}

func online(team string, cpus int) *objects.PodBuilder {
	return objects.OnlinePod("", strconv.Itoa(cpus), "").Namespace(team)
}

// submit adds pods that are replaced when they are evicted.
func (w *world) submit(count int, like *objects.PodBuilder) []*v1.Pod {
	w.T.Helper()
	pods := make([]*v1.Pod, count)
	for i := range pods {
		pods[i] = w.AddPod(like.Named(fmt.Sprint("p", len(w.templates))))
		w.templates[pods[i].UID] = like
	}
	return pods
}

// running is submit for pods that are on the node already.
func (w *world) running(count int, node string, like *objects.PodBuilder) []*v1.Pod {
	w.T.Helper()
	// A replacement has neither. Writing its status could erase the scheduler's condition.
	defer like.With(func(pod *v1.Pod) { pod.Spec.NodeName, pod.Status = "", v1.PodStatus{} })
	return w.submit(count, like.On(node))
}

func (w *world) pods() []v1.Pod {
	w.T.Helper()
	list, err := w.Client.CoreV1().Pods(metav1.NamespaceAll).List(w.Ctx, metav1.ListOptions{})
	w.Must(err)
	return list.Items
}

// settles lets victims end and replaces them, until every pod is bound or refused and the teams have
// that many bound, as in "4:4". By then there must have been exactly that many evictions since the start.
func (w *world) settles(want string, evictions int) {
	w.T.Helper()
	w.Eventually(func() error {
		bound, moving := map[string]int{}, []string(nil)
		for _, pod := range w.pods() {
			switch {
			case pod.DeletionTimestamp != nil:
				w.evictions++
				w.DeletePod(&pod)
				moving = append(moving, w.submit(1, w.templates[pod.UID])[0].Name)
			case pod.Spec.NodeName != "":
				bound[pod.Namespace]++
			case pod.Status.NominatedNodeName != "" || testenv.Unschedulable(&pod) == "":
				moving = append(moving, pod.Name)
			}
		}
		var counts []string
		for _, team := range teams[:1+strings.Count(want, ":")] {
			counts = append(counts, strconv.Itoa(bound[team]))
		}
		if got := strings.Join(counts, ":"); got != want || len(moving) > 0 {
			return fmt.Errorf("%s are bound after %d evictions, want %s; %v are under way, and the others wait with %q", got, w.evictions, want, moving, w.messages())
		}
		return nil
	})
	if w.evictions != evictions {
		w.T.Fatalf("%s took %d evictions, want %d", want, w.evictions, evictions)
	}
}

// messages returns the distinct ones of the pods that wait.
func (w *world) messages() []string {
	seen := map[string]bool{}
	for _, pod := range w.pods() {
		if pod.Spec.NodeName == "" {
			seen[pod.Namespace+": "+testenv.Unschedulable(&pod)] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

// waitTerminating returns the victims once there are that many. They stay until settles.
func (w *world) waitTerminating(count int) (victims []v1.Pod) {
	w.T.Helper()
	w.Eventually(func() error {
		if victims = slices.DeleteFunc(w.pods(), func(pod v1.Pod) bool { return pod.DeletionTimestamp == nil }); len(victims) != count {
			return fmt.Errorf("%d pods are terminating, want %d; pods wait with %q", len(victims), count, w.messages())
		}
		return nil
	})
	return victims
}

// waitMetric waits until the scheduler's series that start like this add up to that.
func (w *world) waitMetric(prefix string, want int) {
	w.T.Helper()
	w.Eventually(func() error {
		page, err := w.scheduler.Get(w.Ctx, "/metrics")
		w.Must(err)
		if got := w.SumCounters(page, prefix); got != want {
			return fmt.Errorf("%s is %d, want %d", prefix, got, want)
		}
		return nil
	})
}

// waitCores waits for one of a team's gauges of lent CPU.
func (w *world) waitCores(gauge, team string, want int) {
	w.T.Helper()
	w.waitMetric(`ebb_scheduler_namespace_reclaimed_`+gauge+`{pod_namespace="`+team+`",resource="resource.katalyst.kubewharf.io/reclaimed_millicpu"}`, 1000*want)
}
