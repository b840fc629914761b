// Package trace runs a whole production trace through bin/kube-scheduler.
package trace

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
	"github.com/ebb-scheduler/ebb/test/framework/workload"
	"github.com/ebb-scheduler/ebb/test/invariants"
)

// lentPercent of each node is too little for all batch pods, so that the limit is reached.
const lentPercent = 20

// It runs the openb trace where that is at hand, and else a generated one of the same size.
func TestWholeTrace(t *testing.T) {
	config := testenv.SampleConfig(t, "katalyst-chart-colocation.yaml")
	trace := workload.Generated()
	if dir, ok := testenv.ExternalData(t, "openb"); ok {
		var err error
		if trace, err = workload.ReadOpenB(dir); err != nil {
			t.Fatal(err)
		}
	}
	e := testenv.NewCluster(t, cluster.Options{})
	e.Must(workload.AddNodes(e.Ctx, e.Cluster, trace.Nodes))
	e.Must(workload.Lend(e.Ctx, e.Cluster, trace.Nodes, func(node workload.Node) (milliCPU, memoryMiB int64) {
		return node.MilliCPU * lentPercent / 100, node.MemoryMiB * lentPercent / 100
	}))
	e.Scheduler(config)

	pods := make([]*v1.Pod, len(trace.Pods))
	for i, pod := range trace.Pods {
		pods[i] = pod.Colocated("katalyst-scheduler")
	}
	started := time.Now()
	e.Must(workload.Schedule(e.Ctx, e.Cluster, pods, func(int) {}))
	elapsed := time.Since(started)

	count, err := invariants.Recount(e.Ctx, e.Client, e.Dynamic)
	e.Must(err)
	overdrawn, overlooked := count.Overdrawn(), count.Overlooked()
	if len(overdrawn) > 0 || len(overlooked) > 0 {
		t.Errorf("over capacity: %v\nwaiting although they fit: %v", overdrawn, overlooked)
	}
	if len(count.Nodes) != 1523 || len(count.Bound)+len(count.Waiting) != 8152 {
		t.Errorf("counted %d nodes and %d pods, want the trace's 1523 and 8152", len(count.Nodes), len(count.Bound)+len(count.Waiting))
	}
	boundBatch, waitingBatch := reclaimed(count.Bound), reclaimed(count.Waiting)
	if boundBatch == 0 || waitingBatch == 0 {
		t.Errorf("%d reclaimed pods were bound and %d wait; the recount means little unless both happen", boundBatch, waitingBatch)
	}
	t.Logf("online: %d bound, %d waiting; reclaimed: %d bound, %d waiting; over capacity: %d; waiting although they fit: %d; created and judged in %s",
		len(count.Bound)-boundBatch, len(count.Waiting)-waitingBatch, boundBatch, waitingBatch, len(overdrawn), len(overlooked), elapsed.Round(time.Second))
}

func reclaimed(pods []v1.Pod) (n int) {
	for _, pod := range pods {
		if pod.Annotations[qos.LevelAnnotation] == string(qos.Reclaimed) {
			n++
		}
	}
	return n
}
