package demo

import (
	"context"
	"errors"

	"github.com/ebb-scheduler/ebb/test/cluster"
	"github.com/ebb-scheduler/ebb/test/workload"
)

// Playground runs a small cluster with ebb beside a default scheduler, until the context ends.
func (s Stage) Playground(ctx context.Context) error {
	config, err := cluster.ReadFile(exampleConfig)
	if err != nil {
		return err
	}
	return onCluster(ctx, func(c *cluster.Cluster) error {
		nodes := workload.Small().Nodes[:3]
		half := func(node workload.Node) (milliCPU, memoryMiB int64) { return node.MilliCPU / 2, node.MemoryMiB / 2 }
		if err := errors.Join(workload.AddNodes(ctx, c, nodes), workload.Lend(ctx, c, nodes, half)); err != nil {
			return err
		}
		for _, path := range []string{"manifests/examples/priority-class.yaml", "manifests/plain/convert-policy.yaml"} {
			manifests, err := cluster.ReadFile(path)
			if err == nil {
				err = c.Apply(ctx, manifests)
			}
			if err != nil {
				return err
			}
		}
		for _, config := range []string{"", config} {
			scheduler, err := c.StartScheduler(ctx, cluster.SchedulerOptions{Config: config})
			if err != nil {
				return err
			}
			defer scheduler.Kill()
		}

		s.say(`The cluster is up, with %d nodes that each lend half their size. In another terminal:

  export KUBECONFIG=%s
  kubectl get nodes,kcnr
  kubectl apply -f manifests/examples/online-pod.yaml -f manifests/examples/reclaimed-pod.yaml
  kubectl get pods -o wide

No kubelet or controller runs: pods get a node but stay Pending, and deleting one needs --force.
Logs are beside the kubeconfig. Ctrl-C stops the cluster and removes it.`, len(nodes), c.Kubeconfig)
		<-ctx.Done()
		return nil
	})
}
