package fit

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/ebb-scheduler/ebb/internal/model/report"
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
