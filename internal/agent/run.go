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

// Watch follows the API server and the plugins' sockets, and sends events, until ctx ends.
func (a *Agent) Watch(ctx context.Context) {
	a.events.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: a.clients.core.Events("")})
	defer a.events.Shutdown()
	var watches sync.WaitGroup
	watches.Go(func() { a.view.Run(ctx) })
	watches.Go(func() { a.cnr.Watch(ctx) })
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
	start(a.every(a.options.samplePeriod, a.SyncTopology))

	if cache.WaitForCacheSync(ctx.Done(), a.view.HasSynced) {
		sampled := make(chan struct{}, 1)
		start(a.every(a.options.samplePeriod, a.RefreshSPDs))
		start(a.every(a.options.samplePeriod, func(ctx context.Context) {
			a.Sample(ctx)
			select {
			case sampled <- struct{}{}:
			default: // Publish is busy, and will take the newest sample next.
			}
		}))
		start(func(ctx context.Context) { repeat(ctx, sampled, a.Publish) })
		start(a.every(a.options.eviction.SyncPeriod, a.Evict))
	}
	return group.Wait()
}

// every returns work that runs step now, and then once a period.
func (a *Agent) every(period time.Duration, step func(context.Context)) func(context.Context) {
	return func(ctx context.Context) {
		ticker := a.clock.NewTicker(period)
		defer ticker.Stop()
		step(ctx)
		repeat(ctx, ticker.C(), step)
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
