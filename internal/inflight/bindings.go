// Package inflight bounds the bindings and events that a scheduler has sent and
// not had answered. Upstream's loop is too slow to need that. A faster one would
// outrun the API server, and hold a goroutine and copies of the pod for each.
package inflight

import (
	"context"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// DefaultBindings allows 640 a second, more than the default rate limit, from an API server that takes 100 ms for each.
const DefaultBindings = 64

// LimitBindings has the scheduling loop pause while limit bindings are unanswered.
// Pods stay in the queue meanwhile, where one of higher priority can still pass them.
//
// Pods that wait at Permit or PreBind do not count, as they may be waiting for the loop.
func LimitBindings(sched *scheduler.Scheduler, limit int) {
	g := &gate{limit: int64(limit), eased: make(chan struct{}, 1)}
	for name, built := range sched.Profiles {
		sched.Profiles[name] = &counted{Framework: built, gate: g}
	}
	next := sched.NextEntity
	sched.NextEntity = func(logger klog.Logger) (framework.QueuedEntityInfo, error) {
		g.wait(sched.StopEverything)
		return next(logger)
	}
}

type gate struct {
	limit      int64
	unanswered atomic.Int64
	eased      chan struct{}
}

func (g *gate) wait(stop <-chan struct{}) {
	for g.unanswered.Load() >= g.limit {
		select {
		case <-g.eased:
		case <-stop:
			return
		}
	}
}

func (g *gate) leave() {
	g.unanswered.Add(-1)
	select {
	case g.eased <- struct{}{}:
	default:
	}
}

type counted struct {
	framework.Framework
	gate *gate
}

func (c *counted) RunBindPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	c.gate.unanswered.Add(1)
	defer c.gate.leave()
	return c.Framework.RunBindPlugins(ctx, state, pod, node)
}
