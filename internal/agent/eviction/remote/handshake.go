package remote

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	pluginapi "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials/insecure"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	registerapi "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/ebb-scheduler/ebb/internal/agent/eviction"
	"github.com/ebb-scheduler/ebb/pkg/evictionplugin"
)

const (
	dialTimeout   = 10 * time.Second
	infoTimeout   = time.Second
	tokenTimeout  = 10 * time.Second
	notifyTimeout = 5 * time.Second

	maxNameLength = 253
	// maxAnswerSize leaves room for a plugin that names every pod of a full node.
	maxAnswerSize = 16 << 20
)

// errRefused wraps the reason why a plugin that answered is not admitted.
var errRefused = errors.New("plugin refused")

// keepRegistered registers the plugin on a socket, however many tries that takes, and keeps it until ctx ends.
func (r *Registry) keepRegistered(ctx context.Context, s *socket) {
	logger := klog.FromContext(ctx).WithValues("socket", s.path)
	backoff := wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Cap: 2 * time.Minute, Steps: math.MaxInt}
	_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) { // It fails only as ctx ends.
		plugin := &Plugin{Source: eviction.Source{Name: strings.ToValidUTF8(strings.TrimSuffix(filepath.Base(s.path), ".sock"), "_")}}
		conn, err := dial(ctx, s)
		if err == nil {
			defer conn.Close()
			err = r.handshake(ctx, conn, plugin)
		}
		if ctx.Err() != nil {
			return true, nil
		}
		r.Metrics.PluginRegistrations.WithLabelValues(plugin.Source.Name, resultOf(err)).Inc()
		if err != nil {
			logger.Error(err, "Could not register an eviction plugin", "plugin", plugin.Source.Name)
			return false, nil
		}
		r.set(s, plugin)
		logger.Info("Registered an eviction plugin", "plugin", plugin.Source.Name)
		<-ctx.Done()
		r.set(s, nil)
		logger.Info("Dropped an eviction plugin", "plugin", plugin.Source.Name)
		return true, nil
	})
}

func resultOf(err error) string {
	switch {
	case err == nil:
		return "registered"
	case errors.Is(err, errRefused):
		return "refused"
	default:
		return "failed"
	}
}

func dial(ctx context.Context, s *socket) (*grpc.ClientConn, error) {
	conn, err := grpc.NewClient("passthrough:///plugin",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.ForceCodec(evictionplugin.Codec{}), grpc.MaxCallRecvMsgSize(maxAnswerSize)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			// gRPC reconnects by itself, and a new socket must not inherit the admission of the old.
			conn, err := new(net.Dialer).DialContext(ctx, "unix", s.path)
			if err == nil && !s.current() {
				return nil, errors.Join(errors.New("the socket was replaced"), conn.Close())
			}
			return conn, err
		}))
	if err != nil {
		return nil, err
	}
	// Wait here, so that connecting is not held to the short timeout of the first call, which reports any failure.
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn.Connect()
	conn.WaitForStateChange(ctx, connectivity.Idle)
	conn.WaitForStateChange(ctx, connectivity.Connecting)
	return conn, nil
}

// handshake fills in plugin, and tells it whether it is admitted.
func (r *Registry) handshake(ctx context.Context, conn *grpc.ClientConn, plugin *Plugin) error {
	registration := registerapi.NewRegistrationClient(conn)
	infoCtx, cancel := context.WithTimeout(ctx, infoTimeout)
	defer cancel()
	info, err := registration.GetInfo(infoCtx, &registerapi.InfoRequest{})
	if err != nil {
		return fmt.Errorf("GetInfo: %w", err)
	}

	plugin.conn = conn
	refusal := r.validate(ctx, info, plugin)
	status := &registerapi.RegistrationStatus{PluginRegistered: refusal == nil}
	if refusal != nil {
		status.Error = refusal.Error()
	}
	notifyCtx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	_, err = registration.NotifyRegistrationStatus(notifyCtx, status)
	switch {
	case refusal != nil:
		return fmt.Errorf("%w: %w", errRefused, refusal)
	case err != nil:
		return fmt.Errorf("NotifyRegistrationStatus: %w", err)
	default:
		return nil
	}
}

// validate names the plugin, and returns why it may not register.
func (r *Registry) validate(ctx context.Context, info *registerapi.PluginInfo, plugin *Plugin) error {
	name := info.GetName()
	if name == "" || len(name) > maxNameLength {
		return fmt.Errorf("its name must have 1 to %d bytes", maxNameLength)
	}
	plugin.Source.Name = name
	switch {
	case info.GetType() != evictionplugin.Type:
		return fmt.Errorf("its type is %s, not %s", quote(info.GetType()), evictionplugin.Type)
	case !slices.Contains(info.GetSupportedVersions(), pluginapi.Version):
		return fmt.Errorf("it does not support version %s", pluginapi.Version)
	case slices.Contains(r.Reserved, name):
		return errors.New("a built-in plugin has its name")
	case r.Reviewer == nil:
		return nil
	}
	tokenCtx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	answer, err := pluginapi.NewEvictionPluginClient(plugin.conn).GetToken(tokenCtx, &pluginapi.Empty{})
	if err != nil {
		return fmt.Errorf("GetToken: %w", err)
	}
	return r.Reviewer.admit(ctx, name, answer.GetToken())
}
