package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// stallTimeout is how long Schedule waits without any pod being judged.
const stallTimeout = 2 * time.Minute

// AddNodes creates the nodes.
func AddNodes(ctx context.Context, c *cluster.Cluster, nodes []Node) error {
	return each(ctx, nodes, func(ctx context.Context, node Node) error {
		size := node.Native()
		size[v1.ResourceEphemeralStorage] = "100Gi" // No trace has disks, but the example pods ask for some.
		_, err := c.Client.CoreV1().Nodes().Create(ctx, objects.Node(node.Name, size), metav1.CreateOptions{})
		return err
	})
}

// Lend has each node lend the CPU and memory that offer gives it.
func Lend(ctx context.Context, c *cluster.Cluster, nodes []Node, offer func(Node) (milliCPU, memoryMiB int64)) error {
	return each(ctx, nodes, func(ctx context.Context, node Node) error {
		var lent Size
		lent.MilliCPU, lent.MemoryMiB = offer(node)
		return c.PutCNR(ctx, objects.CNR(node.Name, lent.Lent()))
	})
}

// Schedule creates the pods and waits until a running scheduler has bound or
// turned down each. It tells progress how many it has.
func Schedule(ctx context.Context, c *cluster.Cluster, pods []*v1.Pod, progress func(judged int)) error {
	ctx, cancel := context.WithCancel(ctx)
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	defer factory.Shutdown()
	defer cancel()
	lister := factory.Core().V1().Pods().Lister()
	factory.StartWithContext(ctx)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return each(ctx, pods, func(ctx context.Context, pod *v1.Pod) error {
			_, err := c.CreatePod(ctx, pod)
			return err
		})
	})
	group.Go(func() error {
		pending, lastProgress := slices.Clone(pods), time.Now()
		return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
			before := len(pending)
			pending = slices.DeleteFunc(pending, func(pod *v1.Pod) bool {
				current, err := lister.Pods(pod.Namespace).Get(pod.Name)
				if err != nil {
					return false
				}
				_, verdict := podutil.GetPodCondition(&current.Status, v1.PodScheduled)
				return verdict != nil && verdict.Reason != v1.PodReasonSchedulerError
			})
			if len(pending) < before {
				lastProgress = time.Now()
				progress(len(pods) - len(pending))
			} else if time.Since(lastProgress) > stallTimeout {
				return false, fmt.Errorf("the scheduler has stalled with %d pods left, such as %s", len(pending), pending[0].Name)
			}
			return len(pending) == 0, nil
		})
	})
	return group.Wait()
}

// each makes a few API calls at a time.
func each[T any](ctx context.Context, items []T, call func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for _, item := range items {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error { return call(ctx, item) })
	}
	return group.Wait()
}
