package fakenode

import (
	"context"
	"net"
	"sync"

	"google.golang.org/grpc"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"
)

const (
	// KubeletConfig names the kubelet's configuration file, which is missing until a test gives it with Break.
	KubeletConfig      = "kubelet/config.yaml"
	podResourcesSocket = "kubelet.sock"
)

// PodResources is what a kubelet has pinned, and can pin.
type PodResources struct {
	podresourcesv1.UnimplementedPodResourcesListerServer
	Allocatable *podresourcesv1.AllocatableResourcesResponse
	Pods        []*podresourcesv1.PodResources
}

// List is the call of that name.
func (p *PodResources) List(context.Context, *podresourcesv1.ListPodResourcesRequest) (*podresourcesv1.ListPodResourcesResponse, error) {
	return &podresourcesv1.ListPodResourcesResponse{PodResources: p.Pods}, nil
}

// GetAllocatableResources is the call of that name.
func (p *PodResources) GetAllocatableResources(context.Context, *podresourcesv1.AllocatableResourcesRequest) (*podresourcesv1.AllocatableResourcesResponse, error) {
	return p.Allocatable, nil
}

// ServePodResources answers on the node's pod-resources socket until stop is called.
func (n *Node) ServePodResources(kubelet podresourcesv1.PodResourcesListerServer) (stop func(), err error) {
	listener, err := net.Listen("unix", n.Path(podResourcesSocket))
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer()
	podresourcesv1.RegisterPodResourcesListerServer(server, kubelet)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // It ends with Stop.
	return func() { server.Stop(); serving.Wait() }, nil
}
