package demo

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/workload"
)

// Every worker of the gang scene fills a node.
const gangNodes, gangJobs, gangSize = 8, 3, 4

// Gangs starts more jobs than fit, under the stock profile and under ebb's.
func (s Stage) Gangs(ctx context.Context) error {
	config, err := cluster.ReadFile("manifests/examples/sub-clusters.yaml")
	if err != nil {
		return err
	}
	s.say("Gangs: %d training jobs create their %d workers at the same time, on %d nodes.", gangJobs, gangSize, gangNodes)
	s.say("A worker fills a node, and a job gets nothing done until it has all its workers.")

	var rows [][]string
	var reason string
	for _, p := range []contender{{name: "stock", scheduler: v1.DefaultSchedulerName}, {name: "ebb", scheduler: exampleScheduler, config: config}} {
		err := onCluster(ctx, func(c *cluster.Cluster) error {
			got, err := startJobs(ctx, c, p)
			rows, reason = append(rows, got.row(p.name)), got.waitingFor
			return err
		})
		if err != nil {
			return fmt.Errorf("%s profile: %w", p.name, err)
		}
	}
	if err := s.table([]string{"Profile", "Jobs running", "Jobs stuck half started", "Nodes that they hold"}, rows); err != nil {
		return err
	}
	s.say("Under ebb the last job holds nothing, and says why it waits:\n  %s", reason)
	return nil
}

func startJobs(ctx context.Context, c *cluster.Cluster, p contender) (got starts, err error) {
	if err := c.InstallCRDOf(ctx, gang.Resource); err != nil {
		return got, err
	}
	var nodes []workload.Node
	for i := range gangNodes {
		nodes = append(nodes, workload.Node{Name: fmt.Sprint("node-", i), Size: workload.Size{MilliCPU: 8000, MemoryMiB: 32 << 10}})
	}
	if err := workload.AddNodes(ctx, c, nodes); err != nil {
		return got, err
	}
	for job := range gangJobs {
		if err := c.CreatePodGroup(ctx, objects.PodGroup(fmt.Sprint("job-", job), gangSize)); err != nil {
			return got, err
		}
	}
	scheduler, err := c.StartScheduler(ctx, cluster.SchedulerOptions{Config: p.config})
	if err != nil {
		return got, err
	}
	defer scheduler.Kill()

	for i := range gangJobs * gangSize {
		job := fmt.Sprint("job-", i%gangJobs)
		if _, err := c.CreatePod(ctx, objects.OnlinePod(fmt.Sprint(job, "-", i/gangJobs), "8", "").In(job).Scheduler(p.scheduler).Obj()); err != nil {
			return got, err
		}
	}
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		got, err = countStarts(ctx, c)
		return got.bound == gangNodes && got.turnedDown == gangJobs*gangSize-gangNodes, err
	})
	return got, err
}

// starts is how far the jobs have got, as the API server has it.
type starts struct {
	bound, turnedDown int
	workers           map[gang.Key]int // bound ones
	waitingFor        string
}

func countStarts(ctx context.Context, c *cluster.Cluster) (starts, error) {
	s := starts{workers: map[gang.Key]int{}}
	pods, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
	if err != nil {
		return s, err
	}
	for _, pod := range pods.Items {
		job, _ := gang.KeyOf(&pod)
		if _, verdict := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); pod.Spec.NodeName != "" {
			s.bound++
			s.workers[job]++
		} else if verdict != nil {
			s.turnedDown++
			if reason, _, _ := strings.Cut(verdict.Message, " preemption: "); len(reason) > len(s.waitingFor) {
				s.waitingFor = reason
			}
		}
	}
	return s, nil
}

func (s starts) row(profile string) []string {
	var running, stuck int
	for _, workers := range s.workers {
		if workers == gangSize {
			running++
		} else {
			stuck++
		}
	}
	return []string{profile, fmt.Sprintf("%d of %d", running, gangJobs), strconv.Itoa(stuck), strconv.Itoa(s.bound - running*gangSize)}
}
