package whatif

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/usage"
)

// Report returns a node's CustomNodeResource as the plugins see it, or nil.
func (w *Scheduler) Report(node string) *cnr.Report { return w.reports.View().Get(node) }

// Room returns what is left of a node's resource, own or lent, and how much it has in all.
func (w *Scheduler) Room(node fwk.NodeInfo, name v1.ResourceName) (free, total int64) {
	var used int64
	switch has, requested := node.GetAllocatable(), node.GetRequested(); name {
	case qos.ReclaimedMilliCPU, qos.ReclaimedMemory:
		offer, _ := usage.Offers{Reports: w.reports.View(), Now: w.Snapshot.Taken}.Of(node.Node().Name)
		total, used = offer.Of(name), w.meter.Borrowed(node).Of(name)
	case v1.ResourcePods:
		total, used = usage.Amount(has, name), int64(len(node.GetPods()))
	default:
		total, used = usage.Amount(has, name), usage.Amount(requested, name)
	}
	return max(0, total-used), total
}

// FreeZones returns what NodeResourceTopology takes to be free in each of a node's zones.
func (w *Scheduler) FreeZones(a *Attempt, node fwk.NodeInfo) map[int]v1.ResourceList {
	type zoned interface {
		FreeZones(fwk.NodeInfo, *cnr.Report) map[int]v1.ResourceList
	}
	if plugin, ok := pluginOf[zoned](w, a.profile.ProfileName()); ok {
		return plugin.FreeZones(node, w.Report(node.Node().Name))
	}
	return nil
}

// Runs reports whether the pod's profile has the plugin at Filter or Permit.
func (w *Scheduler) Runs(pod *v1.Pod, plugin string) bool {
	return slices.Contains(w.deciders[pod.Spec.SchedulerName], schedulerconfig.Plugin{Name: plugin})
}
