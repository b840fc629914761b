// Command device-plugin offers a real kubelet made-up devices: one example.com/gpu, on NUMA node 0.
package main

import (
	"context"
	"fmt"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
)

type plugin struct {
	pluginapi.UnimplementedDevicePluginServer
}

func (plugin) GetDevicePluginOptions(context.Context, *pluginapi.Empty) (*pluginapi.DevicePluginOptions, error) {
	return &pluginapi.DevicePluginOptions{}, nil
}

func (plugin) ListAndWatch(_ *pluginapi.Empty, stream pluginapi.DevicePlugin_ListAndWatchServer) error {
	gpu := &pluginapi.Device{ID: "gpu0", Health: pluginapi.Healthy, Topology: &pluginapi.TopologyInfo{Nodes: []*pluginapi.NUMANode{{ID: 0}}}}
	if err := stream.Send(&pluginapi.ListAndWatchResponse{Devices: []*pluginapi.Device{gpu}}); err != nil {
		return err
	}
	<-stream.Context().Done()
	return nil
}

func (plugin) Allocate(context.Context, *pluginapi.AllocateRequest) (*pluginapi.AllocateResponse, error) {
	return &pluginapi.AllocateResponse{ContainerResponses: []*pluginapi.ContainerAllocateResponse{{}}}, nil
}

func main() {
	const socket = "gpu.sock"
	listener, err := net.Listen("unix", pluginapi.DevicePluginPath+socket)
	check(err)
	server := grpc.NewServer()
	pluginapi.RegisterDevicePluginServer(server, plugin{})
	go func() {
		kubelet, err := grpc.NewClient("unix:"+pluginapi.KubeletSocket, grpc.WithTransportCredentials(insecure.NewCredentials()))
		check(err)
		request := &pluginapi.RegisterRequest{Version: pluginapi.Version, Endpoint: socket, ResourceName: "example.com/gpu"}
		_, err = pluginapi.NewRegistrationClient(kubelet).Register(context.Background(), request, grpc.WaitForReady(true))
		check(err)
	}()
	check(server.Serve(listener))
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
