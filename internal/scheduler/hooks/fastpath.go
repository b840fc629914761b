package hooks

import (
	"context"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// SchedulePodFunc is the type of upstream's Scheduler.SchedulePod.
type SchedulePodFunc = func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)

// A FastPath returns the replacement for a scheduler's SchedulePod, given the wrappers that tell it what changes.
type FastPath func(context.Context, *scheduler.Scheduler, *TrackingCache, *TrackingQueue) (SchedulePodFunc, error)

// InstallFastPath must be called before the scheduler's informers start.
func InstallFastPath(ctx context.Context, sched *scheduler.Scheduler, attach FastPath) error {
	cache, queue := &TrackingCache{Cache: sched.Cache}, &TrackingQueue{SchedulingQueue: sched.SchedulingQueue}
	schedulePod, err := attach(ctx, sched, cache, queue)
	if err != nil {
		return err
	}
	for _, built := range sched.Profiles {
		built.SetPodNominator(queue)
	}
	sched.Cache, sched.SchedulingQueue, sched.SchedulePod = cache, queue, schedulePod
	return nil
}
