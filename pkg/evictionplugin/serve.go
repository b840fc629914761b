// Package evictionplugin serves an out-of-tree eviction plugin to ebb-agent, over
// Katalyst's protocol. It stands in for the plugin skeleton of katalyst-api,
// which does not build against current Kubernetes.
package evictionplugin

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	pluginapi "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	"google.golang.org/grpc"
	"k8s.io/klog/v2"
	registerapi "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// Type is the plugin type under which eviction plugins register.
const Type = "EvictionPlugin"

// maxRequestSize leaves room for the pods of a full node.
const maxRequestSize = 64 << 20

// Serve offers plugin at <dir>/<name>.sock until ctx ends, and then removes the
// socket. dir is the agent's --plugin-registration-dir.
func Serve(ctx context.Context, dir, name string, plugin pluginapi.EvictionPluginServer) error {
	socket := filepath.Join(dir, name+".sock")
	// A plugin that crashed has left its socket behind.
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	server := grpc.NewServer(grpc.ForceServerCodec(Codec{}), grpc.MaxRecvMsgSize(maxRequestSize))
	pluginapi.RegisterEvictionPluginServer(server, plugin)
	registerapi.RegisterRegistrationServer(server, &registration{name: name, logger: klog.FromContext(ctx)})
	defer context.AfterFunc(ctx, server.Stop)()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

type registration struct {
	registerapi.UnimplementedRegistrationServer
	name   string
	logger klog.Logger
}

func (r *registration) GetInfo(context.Context, *registerapi.InfoRequest) (*registerapi.PluginInfo, error) {
	return &registerapi.PluginInfo{Type: Type, Name: r.name, SupportedVersions: []string{pluginapi.Version}}, nil
}

func (r *registration) NotifyRegistrationStatus(_ context.Context, status *registerapi.RegistrationStatus) (*registerapi.RegistrationStatusResponse, error) {
	if status.GetPluginRegistered() {
		r.logger.Info("The agent accepted the plugin", "plugin", r.name)
	} else {
		r.logger.Error(errors.New(status.GetError()), "The agent refused the plugin", "plugin", r.name)
	}
	return &registerapi.RegistrationStatusResponse{}, nil
}
