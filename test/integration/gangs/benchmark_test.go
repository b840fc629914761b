package gangs

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
	"github.com/ebb-scheduler/ebb/test/framework/workload"
)

// BenchmarkBinding times pods from the first one's creation to the last one's
// binding, on 100 nodes, with the default client rate limit.
func BenchmarkBinding(b *testing.B) {
	for _, c := range []struct {
		name string
		pods int
	}{{"lone", 1000}, {"gang", 1000}, {"gang", 2000}} {
		b.Run(fmt.Sprint(c.name, "-", c.pods), func(b *testing.B) {
			b.StopTimer()
			for range b.N {
				bindAll(b, c.pods, c.name == "gang")
			}
			b.ReportMetric(float64(b.N*c.pods)/b.Elapsed().Seconds(), "pods/s")
		})
	}
}

func bindAll(b *testing.B, count int, asGang bool) {
	w := &world{Env: testenv.NewCluster(b, cluster.Options{})}
	defer w.Stop()
	w.Must(w.InstallCRDOf(w.Ctx, gang.Resource))
	w.addNodes(100)
	like := objects.OnlinePod("", "100m", "").Scheduler(w.SchedulerName)
	if asGang {
		w.group("g", count)
		like.In("g")
	}
	pods := make([]*v1.Pod, count)
	for i := range pods {
		pods[i] = like.Named(fmt.Sprint("pod-", i)).Obj()
	}
	defer w.Scheduler(config).Kill()

	b.StartTimer()
	w.Must(workload.Schedule(w.Ctx, w.Cluster, pods, func(int) {}))
	b.StopTimer()
	for _, pod := range w.pods() {
		if pod.Spec.NodeName == "" {
			b.Fatalf("pod %s is not bound: %s", pod.Name, testenv.Unschedulable(&pod))
		}
	}
}
