package whatif

import (
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// Report returns a node's CustomNodeResource as the plugins see it, or nil.
func (w *Scheduler) Report(node string) *report.Report { return w.reports.View().Get(node) }

// Insufficient returns the resources for whose lack a node was rejected.
func (w *Scheduler) Insufficient(check usage.ResourceCheck, r Rejection) []usage.InsufficientResource {
	var used resources.List
	for _, pod := range r.Node.GetPods() {
		used.AddAll(usage.RequestList(pod))
	}
	offer, _ := usage.Offers{Reports: w.reports.View(), Now: w.Snapshot.Taken}.Of(r.Node.Node().Name)
	return check.Insufficient(r.Status, r.Node, used, offer)
}

// FreeZones returns what NodeResourceTopology takes to be free in each of a node's zones.
func (w *Scheduler) FreeZones(a *Attempt, node fwk.NodeInfo) map[int]v1.ResourceList {
	type zoned interface {
		FreeZones(fwk.NodeInfo, *report.Report) map[int]v1.ResourceList
	}
	if plugin, ok := state.Plugin[zoned](w.states[a.profile.ProfileName()], profile.Topology); ok {
		return plugin.FreeZones(node, w.Report(node.Node().Name))
	}
	return nil
}

// Runs reports whether the pod's profile has the plugin at Filter or Permit.
func (w *Scheduler) Runs(pod *v1.Pod, plugin string) bool {
	s := w.states[pod.Spec.SchedulerName]
	return s != nil && (s.Enabled().Runs(plugin, profile.Filter) || s.Enabled().Runs(plugin, profile.Permit))
}
