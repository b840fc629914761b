package performance

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/workload"
)

const (
	appLabel      = "app"
	budgetLabel   = "budget"
	runningPrefix = "running-"
	// budgetRoom is how many disruptions each PodDisruptionBudget allows.
	budgetRoom = 2
)

// A scene is what a scheduler finds when it starts.
type scene struct {
	// ebbOnly leaves what is lent out of the Nodes, where it would cap an offer that grows.
	ebbOnly bool
	// stockProfile has ebb run with the stock scheduler's config.
	stockProfile bool
	// zones replaces the three that nodes are in by turns.
	zones []string
	nodes []workload.Node
	// report returns a node's CustomNodeResource at that percentage of its full offer.
	report func(node workload.Node, percent int64) *nodev1alpha1.CustomNodeResource
	// running is a number of bound pods, which are built on demand as they may be many.
	running    int
	runningPod func(i int) *v1.Pod
	queued     []*v1.Pod
	others     []creator

	// allFit is whether every queued pod must be bound. If not, one may wait if no node has room for it.
	allFit bool
	// noneFits is whether every queued pod must wait.
	noneFits bool
	churn    churn
	// autoscaled is whether nodes come and go.
	autoscaled bool
}

// A creator creates objects through the API server.
type creator func(context.Context, kubernetes.Interface) error

// A plan builds scenes from a trace, with all counts multiplied by a factor.
type plan struct {
	trace  workload.Workload
	factor float64
}

func (p plan) scaled(n int) int { return max(1, int(math.Round(float64(n)*p.factor))) }

func lendingReport(node workload.Node, percent int64) *nodev1alpha1.CustomNodeResource {
	return objects.CNR(node.Name, offerOf(node, percent))
}

// traceOn queues the trace's pods for that many nodes of its shapes.
func (p plan) traceOn(nodes int) *scene {
	w := p.trace.Resized(p.scaled(nodes), p.scaled(len(p.trace.Pods)))
	sc := &scene{nodes: w.Nodes, report: lendingReport}
	for _, pod := range w.Pods {
		sc.queued = append(sc.queued, pod.Colocated(schedulerName))
	}
	return sc
}

// services puts the trace's online pods of each shape in ReplicaSets of up to 20.
func (p plan) services() *scene {
	sc := p.traceOn(5000)
	seen, sets := map[workload.Size]int{}, map[workload.Size]*appsv1.ReplicaSet{}
	for i, pod := range p.trace.Resized(1, len(sc.queued)).Pods {
		if pod.Batch {
			continue
		}
		if seen[pod.Size]%20 == 0 {
			sets[pod.Size] = sc.addReplicaSet(fmt.Sprint("set-", i), sc.queued[i].Spec)
		}
		seen[pod.Size]++
		adopt(sc.queued[i], sets[pod.Size])
	}
	return sc
}

func adopt(pod *v1.Pod, set *appsv1.ReplicaSet) {
	pod.Labels = set.Spec.Template.Labels
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
}

func (sc *scene) addReplicaSet(name string, pod v1.PodSpec) *appsv1.ReplicaSet {
	labels := map[string]string{appLabel: name}
	set := &appsv1.ReplicaSet{
		// The API server gives it another UID, but a scheduler finds an owner by name.
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(20)),
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
		},
	}
	sc.others = append(sc.others, func(ctx context.Context, c kubernetes.Interface) error {
		_, err := c.AppsV1().ReplicaSets(metav1.NamespaceDefault).Create(ctx, set, metav1.CreateOptions{})
		return err
	})
	return set
}

// churning is the trace on a cluster that runs 50,000 pods and keeps changing.
func (p plan) churning() *scene {
	sc := p.traceOn(5000)
	sc.fill(10)
	sc.churn = churn{deletions: p.scaled(20), statusUpdates: p.scaled(100), offerUpdates: p.scaled(50)}
	return sc
}

// autoscaling has 3,000 pods of the trace, and a node that comes or goes for every two.
func (p plan) autoscaling() *scene {
	p.trace = p.trace.Resized(len(p.trace.Nodes), 3000)
	sc := p.traceOn(5000)
	sc.autoscaled = true
	return sc
}

// fill runs that many small pods on each node, of which every fifth is reclaimed.
func (sc *scene) fill(perNode int) {
	sc.running = perNode * len(sc.nodes)
	sc.runningPod = func(i int) *v1.Pod {
		round := i / len(sc.nodes)
		pod := workload.Pod{Size: workload.Size{MilliCPU: 100 + int64(round%3)*50, MemoryMiB: 256}, Batch: round%5 == 4}.Colocated(schedulerName)
		pod.Labels = map[string]string{appLabel: fmt.Sprint("resident-", i/20)}
		return sc.run(i, pod)
	}
}

// run makes the pod the scene's i-th running one. Each started at another time, and all long ago.
func (sc *scene) run(i int, pod *v1.Pod) *v1.Pod {
	pod.Name, pod.Spec.NodeName = runningName(i), sc.nodes[i%len(sc.nodes)].Name
	pod.Status.StartTime = &metav1.Time{Time: time.Date(2025, 1, 1, 0, 0, i, 0, time.UTC)}
	return pod
}

func runningName(i int) string { return fmt.Sprintf("%s%06d", runningPrefix, i) }

// preempting has 2,000 full nodes of 8 pods at 20 priorities, half of them under
// 100 budgets, and 300 urgent pods that need 1 to 3 victims. No disruption
// controller runs, so only the Eviction API keeps the budgets' status current.
func (p plan) preempting() *scene {
	const podsPerNode, priorities, urgent = 8, 20, 1000
	slots := func(n int64) workload.Size { return workload.Size{MilliCPU: n * 4000, MemoryMiB: n * 16 << 10} }
	pod := func(name string, size int64, priority int) *v1.Pod {
		pod := workload.Pod{Name: name, Size: slots(size)}.Native(schedulerName)
		pod.Spec.PriorityClassName = className(priority)
		return pod
	}

	machine := workload.Workload{Nodes: []workload.Node{{Size: slots(podsPerNode)}}}
	sc := &scene{nodes: machine.Resized(p.scaled(2000), 0).Nodes, report: lendingReport, allFit: true}
	random, covered := rand.New(rand.NewPCG(1, 1)), make([]int32, p.scaled(100))
	residents := make([]*v1.Pod, podsPerNode*len(sc.nodes))
	for order, i := range random.Perm(len(residents)) {
		residents[i] = sc.run(i, pod("", 1, random.IntN(priorities)))
		if order < len(residents)/2 {
			residents[i].Labels = map[string]string{budgetLabel: budgetName(order % len(covered))}
			covered[order%len(covered)]++
		}
	}
	sc.running, sc.runningPod = len(residents), func(i int) *v1.Pod { return residents[i] }
	for i := range p.scaled(300) {
		sc.queued = append(sc.queued, pod(fmt.Sprintf("urgent-%06d", i), int64(1+i%3), urgent))
	}

	sc.others = append(sc.others, priorityClass(urgent))
	for priority := range priorities {
		sc.others = append(sc.others, priorityClass(priority))
	}
	for i, pods := range covered {
		sc.others = append(sc.others, budget(budgetName(i), pods))
	}
	return sc
}

func className(priority int) string { return fmt.Sprint("priority-", priority) }
func budgetName(i int) string       { return fmt.Sprint("budget-", i) }

func priorityClass(priority int) creator {
	return func(ctx context.Context, c kubernetes.Interface) error {
		class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: className(priority)}, Value: int32(priority)}
		_, err := c.SchedulingV1().PriorityClasses().Create(ctx, class, metav1.CreateOptions{})
		return err
	}
}

func budget(name string, pods int32) creator {
	return func(ctx context.Context, c kubernetes.Interface) error {
		budgets := c.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
		created, err := budgets.Create(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{budgetLabel: name}},
				MinAvailable: new(intstr.FromInt32(pods - budgetRoom)),
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		created.Status = policyv1.PodDisruptionBudgetStatus{
			ObservedGeneration: created.Generation, DisruptionsAllowed: budgetRoom,
			ExpectedPods: pods, CurrentHealthy: pods, DesiredHealthy: pods - budgetRoom,
		}
		_, err = budgets.UpdateStatus(ctx, created, metav1.UpdateOptions{})
		return err
	}
}

// unlike has 3,000 pods of which no two ask for the same. A third also keep
// away from four others, and a third have a volume in one zone.
func (p plan) unlike() *scene {
	w := p.trace.Resized(p.scaled(5000), p.scaled(3000))
	sc := &scene{nodes: w.Nodes, report: lendingReport, allFit: true}
	for i, shape := range w.Pods {
		shape.Size = workload.Size{MilliCPU: 500 + int64(i%1000), MemoryMiB: 512 + int64(i)}
		pod := shape.Colocated(schedulerName)
		switch i % 3 {
		case 1:
			pod.Labels = map[string]string{appLabel: fmt.Sprint("apart-", i/15)}
			pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
					{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
				},
			}}
		case 2:
			sc.mountIn(pod, zoneName(i/3))
		}
		sc.queued = append(sc.queued, pod)
	}
	return sc
}
