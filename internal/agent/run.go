package agent

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/ebb-scheduler/ebb/internal/version"
)

// Watch follows the API server, the runtime and the plugins' sockets, and sends events, until ctx ends.
func (a *Agent) Watch(ctx context.Context) {
	a.events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: a.clients.core.Events("")})
	defer a.events.Shutdown()
	var watches sync.WaitGroup
	watches.Go(func() { a.view.Run(ctx) })
	watches.Go(func() { a.cnr.Watch(ctx) })
	watches.Go(func() {
		// Before that, it would hold back every reclaimed container.
		if cache.WaitForCacheSync(ctx.Done(), a.view.HasSynced) {
			a.nri.Run(ctx)
		}
	})
	if a.options.pluginDir != "" {
		watches.Go(func() { a.registry.Run(ctx) })
	}
	watches.Wait()
}

// Run works until ctx ends. Each step that can be kept waiting has its own
// loop: a silent kubelet or API server must not stop sampling and limits.
func (a *Agent) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	start := func(work func(context.Context)) {
		group.Go(func() error { work(ctx); return nil })
	}
	if address := a.options.metricsAddress; address != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			return fmt.Errorf("--metrics-bind-address: %w", err)
		}
		group.Go(func() error { return a.serve(ctx, listener) })
	}
	klog.FromContext(ctx).Info("Starting ebb-agent", "version", version.Ebb(), "node", a.options.nodeName, "dryRun", a.options.dryRun)
	start(a.Watch)

	if cache.WaitForCacheSync(ctx.Done(), a.view.HasSynced) {
		start(a.every(a.options.samplePeriod, nil, a.SyncTopology))
		sampled, condemned := make(chan struct{}, 1), make(chan struct{}, 1)
		start(a.every(a.options.samplePeriod, nil, a.RefreshSPDs))
		start(a.every(a.options.samplePeriod, nil, func(ctx context.Context) {
			a.Sample(ctx)
			wake(sampled)
		}))
		start(func(ctx context.Context) { repeat(ctx, sampled, a.Publish) })
		start(a.every(a.options.eviction.SyncPeriod, condemned, a.Evict))
		start(func(ctx context.Context) {
			repeat(ctx, a.guard.Killed, func(ctx context.Context) { a.CondemnKilled(ctx); wake(condemned) })
		})
		start(a.followPods)
		start(a.guardMemory)
	}
	defer a.Release(context.WithoutCancel(ctx))
	return group.Wait()
}

// followPods takes up new pods between two samples. Its pause also paces the work for a burst of changes.
func (a *Agent) followPods(ctx context.Context) {
	const pause = 100 * time.Millisecond
	repeat(ctx, a.view.PodChanged(), func(ctx context.Context) {
		a.armGuard()
		for again := true; again && ctx.Err() == nil; a.clock.Sleep(pause) {
			select {
			case <-a.view.PodChanged():
				a.armGuard()
			default:
			}
			again = a.limitStarting(ctx)
		}
	})
}

func (a *Agent) guardMemory(ctx context.Context) {
	timer := a.clock.NewTimer(0)
	defer timer.Stop()
	repeat(ctx, timer.C(), func(context.Context) { timer.Reset(a.GuardMemory()) })
}

// every returns work that runs step now, then once a period, and at each signal. signals may be nil.
func (a *Agent) every(period time.Duration, signals <-chan struct{}, step func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		ticker := a.clock.NewTicker(period)
		defer ticker.Stop()
		for ctx.Err() == nil {
			step(ctx)
			select {
			case <-ctx.Done():
			case <-ticker.C():
			case <-signals:
			}
		}
	}
}

// wake does not wait for a step that is busy, which will find the signal next.
func wake(signals chan<- struct{}) {
	select {
	case signals <- struct{}{}:
	default:
	}
}

func repeat[T any](ctx context.Context, signals <-chan T, step func(context.Context)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			step(ctx)
		}
	}
}

func (a *Agent) serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: a.Handler(), ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Serve returns either way.
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("serve metrics: %w", err)
	}
	return nil
}
