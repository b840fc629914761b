package usage

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// A Room is what a node had for a pod when it was chosen. Only what held then is checked
// again, as a profile may ignore a resource or a taint.
type Room struct {
	pod  *v1.Pod
	node *v1.Node
	free resources.List
}

// RoomFor takes a node that does not have the pod yet. It leaves the pod's requests to Lost, which few pods need.
func RoomFor(pod *v1.Pod, node fwk.NodeInfo) Room {
	return Room{pod: pod, node: node.Node(), free: Free(node)}
}

// Node returns the node's name.
func (r Room) Node() string { return r.node.Name }

// Lost says what has become of a node on which the pod is assumed, or "" if the pod may still go there. The node may be nil.
func (r Room) Lost(node fwk.NodeInfo) string {
	if node == nil || node.Node() == nil {
		return "node " + r.Node() + " is gone"
	}
	for _, had := range r.free {
		if freeOf(node, had.Resource) >= 0 {
			continue
		}
		if request := RequestList(&framework.PodInfo{Pod: r.pod}).Of(had.Resource); request > 0 && request <= had.Value {
			return "node " + r.Node() + " has run out of " + string(had.Resource)
		}
	}
	if r.sharesPort(node) {
		return "a host port on node " + r.Node() + " has been taken"
	}
	if now := node.Node(); now != r.node && Admits(r.pod, r.node) && !Admits(r.pod, now) {
		return "node " + r.Node() + " has been cordoned, tainted or relabelled"
	}
	return ""
}

func (r Room) sharesPort(node fwk.NodeInfo) bool {
	own := fwk.HostPortInfo{}
	for _, port := range schedutil.GetHostPorts(r.pod) {
		own.Add(port.HostIP, string(port.Protocol), port.HostPort)
	}
	return own.Len() > 0 && slices.ContainsFunc(node.GetPods(), func(other fwk.PodInfo) bool {
		return other.GetPod().UID != r.pod.UID && slices.ContainsFunc(schedutil.GetHostPorts(other.GetPod()), func(port v1.ContainerPort) bool {
			return own.CheckConflict(port.HostIP, string(port.Protocol), port.HostPort)
		})
	})
}
