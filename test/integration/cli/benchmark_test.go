//go:build linux

package cli

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
	"github.com/ebb-scheduler/ebb/test/framework/workload"
)

// BenchmarkExplain explains a pod that must preempt, on 5,000 nodes with 50,000
// pods, beside listing those objects: as JSON, which kubectl does, and as protobuf.
func BenchmarkExplain(b *testing.B) {
	u := newUser(testenv.NewCluster(b, cluster.Options{}))
	nodes := make([]workload.Node, 5000)
	for i := range nodes {
		nodes[i] = workload.Node{Name: fmt.Sprint("node-", i), Size: workload.Size{MilliCPU: 20_000, MemoryMiB: 64 << 10}}
	}
	u.Must(workload.AddNodes(u.Ctx, u.Cluster, nodes))
	u.Must(workload.Lend(u.Ctx, u.Cluster, nodes, func(workload.Node) (int64, int64) { return 8000, 16 << 10 }))
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range 50_000 {
		creating.Go(func() error {
			_, err := u.CreatePod(u.Ctx, objects.OnlinePod(fmt.Sprint("pod-", i), "2", "4Gi").On(nodes[i%len(nodes)].Name).Obj())
			return err
		})
	}
	u.Must(creating.Wait())
	u.AddPod(objects.OnlinePod("urgent", "3", "1Gi").Priority(100))

	list := func(contentType string) time.Duration {
		config := rest.CopyConfig(u.Config)
		config.ContentType, config.AcceptContentTypes = contentType, contentType
		client, started := kubernetes.NewForConfigOrDie(config), time.Now()
		_, podsErr := client.CoreV1().Pods("").List(u.Ctx, metav1.ListOptions{})
		_, nodesErr := client.CoreV1().Nodes().List(u.Ctx, metav1.ListOptions{})
		_, reportsErr := u.Dynamic.Resource(report.Resource).List(u.Ctx, metav1.ListOptions{})
		u.Must(errors.Join(podsErr, nodesErr, reportsErr))
		return time.Since(started)
	}
	var explaining, asJSON, asProtobuf time.Duration
	var peakKiB int64
	for b.Loop() {
		asJSON += list(runtime.ContentTypeJSON)
		asProtobuf += list(runtime.ContentTypeProtobuf)
		started := time.Now()
		r := u.want("explain urgent --config config.yaml", 0, "after preempting 2 pods")
		explaining += time.Since(started)
		peakKiB = max(peakKiB, r.state.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(explaining.Seconds()/float64(b.N), "explain-s")
	b.ReportMetric(asJSON.Seconds()/float64(b.N), "list-json-s")
	b.ReportMetric(asProtobuf.Seconds()/float64(b.N), "list-protobuf-s")
	b.ReportMetric(float64(peakKiB)/1024, "peak-MiB")
}
