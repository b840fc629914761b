package chaos

import (
	"context"
	"sync"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/kubernetes/pkg/controller/disruption"
	"k8s.io/kubernetes/pkg/controller/replicaset"
)

// StartControllers starts the factory, and runs upstream's ReplicaSet and disruption controllers on it until ctx ends.
func StartControllers(ctx context.Context, client kubernetes.Interface, factory informers.SharedInformerFactory, running *sync.WaitGroup) {
	core, apps := factory.Core().V1(), factory.Apps().V1()
	replicaSets := replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), core.Pods(), client, replicaset.BurstReplicas)
	// Only owners other than the built-in ones need a REST mapper and a scale client.
	budgets := disruption.NewDisruptionController(ctx, core.Pods(), factory.Policy().V1().PodDisruptionBudgets(),
		core.ReplicationControllers(), apps.ReplicaSets(), apps.Deployments(), apps.StatefulSets(), client, nil, nil, client.Discovery())
	factory.Start(ctx.Done())
	running.Go(func() { replicaSets.Run(ctx, 4) })
	running.Go(func() { budgets.Run(ctx, 1) })
}
