package demo

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/workload"
)

// Every pod of the preemption scene takes one CPU.
const (
	fullNodes, podsPerNode = 6, 4
	replicas, mayGo        = 10, 2
	urgentPods             = 10
)

// Preemption sends urgent pods into a full cluster under the stock profile and under ebb's.
func (s Stage) Preemption(ctx context.Context) error {
	config, err := cluster.ReadFile("manifests/examples/preemption-config.yaml")
	if err != nil {
		return err
	}
	s.say("Preemption: %d urgent pods arrive at %d full nodes. These run two services of %d replicas,", urgentPods, fullNodes, replicas)
	s.say("each with a PodDisruptionBudget that lets %d go, 2 jobs, and 2 jobs that opted out.", mayGo)

	var rows [][]string
	var reason string
	for _, p := range []contender{{name: "stock", scheduler: v1.DefaultSchedulerName}, {name: "ebb", scheduler: exampleScheduler, config: config}} {
		err := onCluster(ctx, func(c *cluster.Cluster) error {
			got, err := s.preempt(ctx, c, p)
			rows, reason = append(rows, got.row(p.name)), got.waitingFor
			return err
		})
		if err != nil {
			return fmt.Errorf("%s profile: %w", p.name, err)
		}
	}
	if err := s.table([]string{"Profile", "Urgent pods given room", "Replicas evicted", "Over budget", "Opted-out jobs evicted"}, rows); err != nil {
		return err
	}
	s.say("Under ebb the rest wait until a budget recovers, and say why:\n  %s", reason)
	return nil
}

func (s Stage) preempt(ctx context.Context, c *cluster.Cluster, p contender) (got toll, err error) {
	if err := fillNodes(ctx, c); err != nil {
		return got, err
	}
	scheduler, err := c.StartScheduler(ctx, cluster.SchedulerOptions{Config: p.config})
	if err != nil {
		return got, err
	}
	defer scheduler.Kill()

	var urgent []*v1.Pod
	for i := range urgentPods {
		urgent = append(urgent, objects.OnlinePod(fmt.Sprint("urgent-", i), "1", "").Priority(1000).Scheduler(p.scheduler).Obj())
	}
	if err := workload.Schedule(ctx, c, urgent, s.progress(p.name+", urgent pods judged", urgentPods)); err != nil {
		return got, err
	}
	// Evictions follow the verdicts. No kubelet runs, so the victims stay to be counted.
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		got, err = countToll(ctx, c)
		return got.victims >= got.nominated, err
	})
	return got, err
}

func fillNodes(ctx context.Context, c *cluster.Cluster) error {
	job := func(name string) *objects.PodBuilder { return objects.OnlinePod(name, "1", "").Priority(1) }
	optedOut := func(name string) *objects.PodBuilder {
		return job(name).Annotation(preempt.PreemptibleAnnotation, "false")
	}
	pods := []*objects.PodBuilder{job("job-0"), job("job-1"), optedOut("job-2"), optedOut("job-3")}
	for _, service := range []string{"api", "web"} {
		for i := range replicas {
			pods = append(pods, objects.OnlinePod(fmt.Sprint(service, "-", i), "1", "").Priority(10).Label("app", service))
		}
		if err := addBudget(ctx, c, service); err != nil {
			return err
		}
	}

	nodeOf := func(i int) string { return fmt.Sprint("node-", i%fullNodes) }
	for i := range fullNodes {
		node := objects.Node(nodeOf(i), objects.Native(strconv.Itoa(podsPerNode), "16Gi"))
		if _, err := c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	for i, builder := range pods {
		pod := builder.On(nodeOf(i)).StartedAt(time.Now().Add(-time.Hour)).Obj()
		pod.Status.Phase, pod.Status.Conditions = v1.PodRunning, []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}
		if _, err := c.CreatePod(ctx, pod); err != nil {
			return err
		}
	}
	return nil
}

// addBudget also writes the status that the disruption controller would give a healthy service.
func addBudget(ctx context.Context, c *cluster.Cluster, service string) error {
	budgets := c.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	pdb, err := budgets.Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: service},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": service}},
			MinAvailable: ptr.To(intstr.FromInt32(replicas - mayGo)),
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	pdb.Status = policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: pdb.Generation,
		ExpectedPods:       replicas, CurrentHealthy: replicas, DesiredHealthy: replicas - mayGo, DisruptionsAllowed: mayGo,
	}
	_, err = budgets.UpdateStatus(ctx, pdb, metav1.UpdateOptions{})
	return err
}

// A toll is what the urgent pods got and cost, as the API server has it.
type toll struct {
	nominated, victims, replicas, overBudget, optedOut int
	waitingFor                                         string
}

func countToll(ctx context.Context, c *cluster.Cluster) (t toll, err error) {
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
	if err != nil {
		return t, err
	}
	lost := map[string]int{}
	for _, pod := range pods.Items {
		_, verdict := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
		switch service := pod.Labels["app"]; {
		case pod.Status.NominatedNodeName != "":
			t.nominated++
		case pod.Spec.NodeName == "" && verdict != nil:
			_, t.waitingFor, _ = strings.Cut(verdict.Message, "preemption: ")
		case pod.DeletionTimestamp != nil:
			t.victims++
			if pod.Annotations[preempt.PreemptibleAnnotation] == "false" {
				t.optedOut++
			}
			if service != "" {
				t.replicas++
				lost[service]++
			}
		}
	}
	for _, count := range lost {
		t.overBudget += max(0, count-mayGo)
	}
	return t, nil
}

func (t toll) row(profile string) []string {
	return []string{profile, fmt.Sprintf("%d of %d", t.nominated, urgentPods), strconv.Itoa(t.replicas), strconv.Itoa(t.overBudget), strconv.Itoa(t.optedOut)}
}
