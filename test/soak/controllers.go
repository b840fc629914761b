package soak

import (
	"k8s.io/client-go/informers"
	"k8s.io/kubernetes/pkg/controller/disruption"
	"k8s.io/kubernetes/pkg/controller/job"
	"k8s.io/kubernetes/pkg/controller/replicaset"
)

// startControllers runs upstream's. They reach the API server without the proxy.
func (r *Rig) startControllers() error {
	// An evicted pod has failed, and its successor would come after 10 s, doubling to 10 minutes.
	job.DefaultJobPodFailureBackOff, job.MaxJobPodFailureBackOff = job.SyncJobBatchPeriod, job.SyncJobBatchPeriod

	factory := informers.NewSharedInformerFactoryWithOptions(r.Client, 0, informers.WithNamespace(namespace))
	core, apps := factory.Core().V1(), factory.Apps().V1()
	replicaSets := replicaset.NewReplicaSetController(r.ctx, apps.ReplicaSets(), core.Pods(), r.Client, replicaset.BurstReplicas)
	// Only owners other than the built-in ones need a REST mapper and a scale client.
	budgets := disruption.NewDisruptionController(r.ctx, core.Pods(), factory.Policy().V1().PodDisruptionBudgets(),
		core.ReplicationControllers(), apps.ReplicaSets(), apps.Deployments(), apps.StatefulSets(), r.Client, nil, nil, r.Client.Discovery())
	jobs, err := job.NewController(r.ctx, r.Client, core.Pods(), factory.Batch().V1().Jobs(), nil, nil)
	if err != nil {
		return err
	}
	r.jobs = newJobs(r, core.Pods().Lister())
	factory.Start(r.ctx.Done())
	r.background.Go(func() { replicaSets.Run(r.ctx, 2) })
	r.background.Go(func() { budgets.Run(r.ctx, 1) })
	r.background.Go(func() { jobs.Run(r.ctx, 2) })
	r.background.Go(r.jobs.tend)
	return nil
}
