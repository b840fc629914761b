package demo

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/workload"
	"github.com/ebb-scheduler/ebb/test/invariants"
)

// Colocation runs a workload under the stock profile and under ebb's. It takes
// online pods to leave idlePercent of their requests unused.
func (s Stage) Colocation(ctx context.Context, w workload.Workload, idlePercent int64) error {
	config, err := cluster.ReadFile(exampleConfig)
	if err != nil {
		return err
	}
	scene := colocation{Stage: s, nodes: w.Nodes, idlePercent: idlePercent}
	for _, pod := range w.Pods {
		if pod.Batch {
			scene.batch = append(scene.batch, pod)
		} else {
			scene.online = append(scene.online, pod)
		}
	}
	s.say("Batch pods in idle capacity: %d nodes, %d online pods, then %d batch pods.", len(w.Nodes), len(scene.online), len(scene.batch))
	s.say("Assumed, not measured: online pods leave %d%% of their CPU and memory requests unused", idlePercent)
	s.say("(LEND=%d). Under ebb a node lends that, and what no pod requests. GPUs are never lent.", idlePercent)

	var rows [][]string
	for _, p := range []contender{
		{name: "stock", scheduler: v1.DefaultSchedulerName, build: workload.Pod.Native},
		{name: "ebb", scheduler: exampleScheduler, config: config, build: workload.Pod.Colocated, lends: true},
	} {
		err := onCluster(ctx, func(c *cluster.Cluster) error {
			row, err := scene.run(ctx, c, p)
			rows = append(rows, row)
			return err
		})
		if err != nil {
			return fmt.Errorf("%s profile: %w", p.name, err)
		}
	}
	return s.table([]string{"Profile", "Online pods placed", "Batch pods placed", "Pods waiting"}, rows)
}

type colocation struct {
	Stage
	nodes         []workload.Node
	online, batch []workload.Pod
	idlePercent   int64
}

// contender is a profile, and how pods are written for it.
type contender struct {
	name, scheduler, config string
	build                   func(pod workload.Pod, scheduler string) *v1.Pod
	lends                   bool
}

func (s colocation) run(ctx context.Context, c *cluster.Cluster, p contender) (row []string, err error) {
	if err := workload.AddNodes(ctx, c, s.nodes); err != nil {
		return nil, err
	}
	count, err := s.wave(ctx, c, p, "online", s.online)
	if err != nil {
		return nil, err
	}
	online := len(count.Bound)

	if p.lends {
		err := workload.Lend(ctx, c, s.nodes, func(node workload.Node) (milliCPU, memoryMiB int64) {
			requested := count.Nodes[node.Name].Requested
			used := func(request int64) int64 { return request * (100 - s.idlePercent) / 100 }
			return node.MilliCPU - used(requested[v1.ResourceCPU]), node.MemoryMiB - used(requested[v1.ResourceMemory]>>20)
		})
		if err != nil {
			return nil, err
		}
	}
	if count, err = s.wave(ctx, c, p, "batch", s.batch); err != nil {
		return nil, err
	}
	return []string{
		p.name,
		fmt.Sprintf("%d of %d", online, len(s.online)),
		fmt.Sprintf("%d of %d", len(count.Bound)-online, len(s.batch)),
		strconv.Itoa(len(count.Waiting)),
	}, nil
}

// wave schedules pods and recounts the cluster. Each wave has a new scheduler,
// which has seen every offer before its first verdict.
func (s colocation) wave(ctx context.Context, c *cluster.Cluster, p contender, kind string, shapes []workload.Pod) (*invariants.Count, error) {
	scheduler, err := c.StartScheduler(ctx, cluster.SchedulerOptions{Config: p.config})
	if err != nil {
		return nil, err
	}
	defer scheduler.Kill()

	pods := make([]*v1.Pod, len(shapes))
	for i, shape := range shapes {
		pods[i] = p.build(shape, p.scheduler)
	}
	if err := workload.Schedule(ctx, c, pods, s.progress(p.name+", "+kind+" pods judged", len(pods))); err != nil {
		return nil, err
	}
	count, err := invariants.Recount(ctx, c.Client, c.Dynamic)
	if err != nil {
		return nil, err
	}
	if overdrawn := count.Overdrawn(); len(overdrawn) > 0 {
		return nil, fmt.Errorf("the recount found nodes over capacity:\n%s", strings.Join(overdrawn, "\n"))
	}
	return count, nil
}
