package hooks

import (
	"context"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// DefaultMaxBindings allows 640 a second, more than the default rate limit, from an API server that takes 100 ms for each.
const DefaultMaxBindings = 64

// limitBindings has the scheduling loop pause while limit bindings are unanswered.
// Pods stay in the queue meanwhile, where one of higher priority can still pass them.
//
// Pods that wait at Permit or PreBind do not count, as they may be waiting for the loop.
func limitBindings(sched *scheduler.Scheduler, limit int) {
	g := &bindingLimiter{limit: int64(limit), freed: make(chan struct{}, 1)}
	for name, built := range sched.Profiles {
		sched.Profiles[name] = &limitedFramework{Framework: built, limiter: g}
	}
	next := sched.NextEntity
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		g.wait(sched.StopEverything)
		return next(logger)
	}
}

type bindingLimiter struct {
	limit      int64
	unanswered atomic.Int64
	freed      chan struct{}
}

func (g *bindingLimiter) wait(stop <-chan struct{}) {
	for g.unanswered.Load() >= g.limit {
		select {
		case <-g.freed:
		case <-stop:
			return
		}
	}
}

func (g *bindingLimiter) leave() {
	g.unanswered.Add(-1)
	select {
	case g.freed <- struct{}{}:
	default:
	}
}

type limitedFramework struct {
	framework.Framework
	limiter *bindingLimiter
}

func (c *limitedFramework) RunBindPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	c.limiter.unanswered.Add(1)
	defer c.limiter.leave()
	return c.Framework.RunBindPlugins(ctx, state, pod, node)
}
