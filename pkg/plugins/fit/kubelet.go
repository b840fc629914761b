package fit

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

const reasonOldKubelet = "node(s) had a kubelet before 1.31, which refuses init containers that request reclaimed resources"

// refusesBorrowingInit reports whether the node's kubelet would fail a pod whose init
// containers request reclaimed resources. Admission passes over the resources that a
// Node does not list, but before 1.31 only those of ordinary containers.
//
// Only ebb's agent, known by its heartbeat, implies a vanilla kubelet.
func refusesBorrowingInit(node *v1.Node, report *report.Report) bool {
	if _, vanilla := report.Heartbeat(); !vanilla {
		return false
	}
	kubelet, err := version.ParseGeneric(node.Status.NodeInfo.KubeletVersion)
	// A build that was given no version says 0.0.0.
	return err == nil && kubelet.Major() == 1 && kubelet.Minor() < 31
}

// checkListedByNode does what the kubelet's admission does. That passes over a reclaimed resource
// only if the Node does not list it, and another system may have left one there, even as 0.
func (c *cycle) checkListedByNode(node *usage.NodeSummary) *fwk.Status {
	for i, request := range c.requests.ByName {
		if request <= node.Listed[i] {
			continue
		}
		name := resources.ReclaimedNames()[i]
		code := fwk.Unschedulable
		if request > usage.AmountIn(node.Info.GetAllocatable(), name) {
			code = fwk.UnschedulableAndUnresolvable
		}
		return fwk.NewStatus(code, "node(s) listed too little "+string(name)+" in their own status.allocatable")
	}
	return nil
}
