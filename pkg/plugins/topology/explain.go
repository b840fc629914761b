package topology

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/report"
)

// FreeZones returns what Filter takes to be free in each zone, for kubectl ebb.
func (pl *plugin) FreeZones(node fwk.NodeInfo, report *report.Report) map[int]v1.ResourceList {
	if report == nil {
		return nil
	}
	if checks, _ := pl.rules.On(&report.Topology).Checks(&report.Topology); !checks {
		return nil
	}
	return pl.zones(node, &report.Topology).Free()
}
