package nri

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/nri/pkg/stub"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/agent/faultlog"
)

const (
	retryPeriod = time.Second
	// outageLimit outlasts a restart of the runtime.
	outageLimit = time.Minute
	// startTimeout is well above the runtime's own limits for a registration.
	startTimeout = 30 * time.Second
)

// A Connection keeps a Handler registered. It is safe for concurrent use.
type Connection struct {
	// Socket is empty if NRI is not to be used.
	Socket  string
	Handler *Handler
	Clock   clock.Clock

	connected atomic.Bool
	// lastWell is when the agent was last connected, or the socket was missing.
	lastWell atomic.Pointer[time.Time]
	faults   faultlog.Log
}

// Connected reports whether the runtime calls the handler.
func (c *Connection) Connected() bool { return c.connected.Load() }

// Broken reports whether the runtime has a socket on which no connection could be had for a minute.
func (c *Connection) Broken() bool {
	last := c.lastWell.Load()
	return !c.Connected() && last != nil && c.Clock.Since(*last) >= outageLimit
}

// Run connects, and connects again, until ctx ends.
func (c *Connection) Run(ctx context.Context) {
	if c.Socket == "" {
		return
	}
	c.lastWell.Store(new(c.Clock.Now()))
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		start := c.Clock.Now()
		err := c.serve(ctx)
		// One that the runtime drops at once does not count.
		if c.Connected() && c.Clock.Since(start) > startTimeout || errors.Is(err, fs.ErrNotExist) {
			c.lastWell.Store(new(c.Clock.Now()))
		}
		c.connected.Store(false)
		c.faults.Optional(ctx, "NRI", err)
	}, retryPeriod)
}

// serve returns when the connection is lost. The stub's own Stop cannot end a start that the runtime leaves unanswered.
func (c *Connection) serve(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.Socket)
	if err != nil {
		return err
	}
	defer conn.Close()
	closed := make(chan struct{})
	plugin, err := stub.New(c.Handler, stub.WithPluginName("ebb"), stub.WithPluginIdx("50"), stub.WithConnection(conn),
		stub.WithOnClose(sync.OnceFunc(func() { close(closed) })), stub.WithLogger(logger{}))
	if err != nil {
		return err
	}

	started := make(chan error, 1)
	go func() { started <- plugin.Start(ctx) }()
	select {
	case err = <-started:
	case <-c.Clock.After(startTimeout):
		err = errors.New("the runtime did not configure the plugin")
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return err
	}

	c.connected.Store(true)
	c.faults.Optional(ctx, "NRI", nil)
	select {
	case <-closed:
		return errors.New("the runtime closed the connection")
	case <-ctx.Done():
		plugin.Stop()
		return ctx.Err()
	}
}

// logger takes the stub's lines, which would repeat with each attempt.
type logger struct{}

func (logger) Debugf(_ context.Context, format string, args ...any) { klog.V(5).Infof(format, args...) }
func (logger) Infof(_ context.Context, format string, args ...any)  { klog.V(4).Infof(format, args...) }
func (logger) Warnf(_ context.Context, format string, args ...any)  { klog.V(2).Infof(format, args...) }
func (logger) Errorf(_ context.Context, format string, args ...any) { klog.V(2).Infof(format, args...) }
