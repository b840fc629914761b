package performance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

const (
	size     = "size"
	backlog  = "backlog"
	refusals = "refusals"
)

// ScaleWorkloads returns the names of Scale's workloads.
func ScaleWorkloads() []string { return []string{size, refusals, backlog} }

// Scale prints how the programs bear ten times the usual size, and a long queue
// of pods that fit nowhere. As with Speed, a missed target is no error.
func Scale(ctx context.Context, o Options) error {
	p, err := o.plan(ScaleWorkloads())
	if err != nil {
		return err
	}
	contenders, err := o.contenders(ctx)
	if err != nil {
		return err
	}
	if o.wants(size) {
		if err := o.compareSizes(ctx, p, contenders); err != nil {
			return fmt.Errorf("%s: %w", size, err)
		}
	}
	if o.wants(refusals) {
		if err := o.compareRefusals(ctx, p, contenders); err != nil {
			return err
		}
	}
	// The stock scheduler reads no reports, and would bind the pods that no NUMA zone has room for.
	if c := contenders[len(contenders)-1]; o.wants(backlog) && c.readsReports {
		if err := o.bearBacklog(ctx, p, c); err != nil {
			return fmt.Errorf("%s: %w", backlog, err)
		}
	}
	return nil
}

// A startUp is what it cost a program to get to work.
type startUp struct {
	name    string
	elapsed time.Duration
	usage
}

func (o Options) compareSizes(ctx context.Context, p plan, contenders []contender) error {
	const factor, podsPerNode = 10, 30
	nodes := [2]int{p.scaled(500), factor * p.scaled(500)}
	var starts [2][]startUp
	for i := range nodes {
		sc := &scene{nodes: p.trace.Resized(nodes[i], 0).Nodes, report: lendingReport}
		sc.fill(podsPerNode)
		var err error
		if starts[i], err = o.startEach(ctx, sc, contenders); err != nil {
			return err
		}
	}

	var rows [][]string
	for i, small := range starts[0] {
		large := starts[1][i]
		cell := func(format string, from, to float64) string {
			return fmt.Sprintf(format+" -> "+format+" (x%.1f)", from, to, to/from)
		}
		isLinear := large.elapsed <= factor*small.elapsed && large.peakBytes <= factor*small.peakBytes
		rows = append(rows, []string{
			small.name,
			cell("%.1f s", small.elapsed.Seconds(), large.elapsed.Seconds()),
			cell("%.1f s", small.cpu.Seconds(), large.cpu.Seconds()),
			cell("%.0f MiB", mebibytes(small.peakBytes), mebibytes(large.peakBytes)),
			met(isLinear),
		})
	}
	say(o.Out, "\n%s: %d nodes with %d pods -> %d with %d", size, nodes[0], nodes[0]*podsPerNode, nodes[1], nodes[1]*podsPerNode)
	return writeTable(o.Out, []string{"", "Start-up", "CPU", "Peak memory", "Time and memory <= x10"}, rows)
}

func (o Options) startEach(ctx context.Context, sc *scene, contenders []contender) ([]startUp, error) {
	name := fmt.Sprint(size, "-", len(sc.nodes))
	s, err := o.newStage(ctx, name, sc)
	if err != nil {
		return nil, err
	}
	defer s.close()
	var starts []startUp
	for _, c := range contenders {
		start, err := medianStart(func(try int) (startUp, error) {
			return s.startScheduler(ctx, c, try, profiler{o.ProfileDir, name + "-" + c.name})
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		starts = append(starts, start)
	}
	if o.Only == Stock {
		return starts, nil
	}
	start, err := medianStart(func(int) (startUp, error) { return s.startController(ctx) })
	return append(starts, start), err
}

// medianStart returns the middle one of three starts, as a single one varies by more than the target allows.
func medianStart(start func(try int) (startUp, error)) (startUp, error) {
	tries := make([]startUp, 3)
	for i := range tries {
		var err error
		if tries[i], err = start(i); err != nil {
			return startUp{}, err
		}
	}
	slices.SortFunc(tries, func(a, b startUp) int { return cmp.Compare(a.elapsed, b.elapsed) })
	return tries[len(tries)/2], nil
}

// startScheduler measures from launch to the first binding, as a scheduler
// copies its cache only when it comes to its first pod.
func (s *stage) startScheduler(ctx context.Context, c contender, try int, profiles profiler) (startUp, error) {
	start := startUp{name: c.name}
	first, err := s.CreatePod(ctx, objects.OnlinePod(fmt.Sprint("first-for-", c.name, "-", try), "100m", "64Mi").Scheduler(schedulerName).Obj())
	if err != nil {
		return start, err
	}
	launched := time.Now()
	scheduler, err := s.LaunchScheduler(ctx, c.options)
	if err != nil {
		return start, err
	}
	defer scheduler.Kill()
	err = scheduler.WaitUntil(ctx, func(ctx context.Context) error {
		pod, err := s.client.CoreV1().Pods(first.Namespace).Get(ctx, first.Name, metav1.GetOptions{})
		if err == nil && pod.Spec.NodeName == "" {
			return errors.New("its first pod is not bound")
		}
		return err
	})
	if err != nil {
		return start, err
	}
	start.elapsed = time.Since(launched)
	start.usage, err = usageOf(scheduler.Process)
	return start, errors.Join(err, profiles.heap(ctx, scheduler, "heap"))
}

// startController measures from launch to readiness, which waits for its cache of pods.
func (s *stage) startController(ctx context.Context) (startUp, error) {
	start := startUp{name: "ebb-controller"}
	// Building it is no part of its start.
	if _, err := cluster.Program(ctx, "bin/ebb-controller"); err != nil {
		return start, err
	}
	launched := time.Now()
	controller, err := s.StartController(ctx)
	if err != nil {
		return start, err
	}
	defer controller.Kill()
	start.elapsed = time.Since(launched)
	start.usage, err = usageOf(controller.Process)
	return start, err
}
