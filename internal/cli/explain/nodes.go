package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/ebb-scheduler/ebb/internal/cli/whatif"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
	"github.com/ebb-scheduler/ebb/pkg/plugins/topology"
)

// rejections groups the nodes by their reasons.
func rejections(w *whatif.Scheduler, a *whatif.Attempt) []Rejection {
	var groups []Rejection
	index := map[string]int{}
	check := usage.NewResourceCheck(usage.RequestList(&framework.PodInfo{Pod: a.Pod}))
	for _, r := range a.Rejections {
		// Upstream lists extended resources in map order.
		reasons := slices.Sorted(slices.Values(r.Status.Reasons()))
		key := r.Status.Plugin() + "\x00" + strings.Join(reasons, "\x00")
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, Rejection{Plugin: r.Status.Plugin(), Reasons: reasons})
		}

		node := Node{Name: r.Node.Node().Name, Detail: detail(w, r)}
		for _, short := range w.Insufficient(check, r) {
			quantity := func(amount int64) resource.Quantity { return *resources.Quantity(short.Name, amount) }
			node.Shortages = append(node.Shortages, Shortage{
				Resource: short.Name, Asked: quantity(short.Requested), Free: quantity(max(0, short.Capacity-short.Used)), Total: quantity(short.Capacity),
			})
		}
		slices.SortFunc(node.Shortages, func(a, b Shortage) int {
			return cmp.Compare(resources.InsufficientReason(a.Resource), resources.InsufficientReason(b.Resource))
		})
		if r.Status.Plugin() == topology.Name {
			free := w.FreeZones(a, r.Node)
			for _, id := range slices.Sorted(maps.Keys(free)) {
				node.Zones = append(node.Zones, Zone{id, free[id]})
			}
		}
		groups[index[key]].Nodes = append(groups[index[key]].Nodes, node)
	}
	slices.SortStableFunc(groups, func(a, b Rejection) int { return cmp.Compare(len(b.Nodes), len(a.Nodes)) })
	return groups
}

// detail says what the scheduler keeps out of its reasons, so that they add up across nodes.
func detail(w *whatif.Scheduler, r whatif.Rejection) string {
	report := w.Report(r.Node.Node().Name)
	switch reason := r.Status.Message(); {
	case r.Status.Plugin() == names.TaintToleration || reason == reports.ReasonTaint:
		var taints []string
		for _, taint := range taintsOf(w, r.Node, r.Status.Plugin()) {
			taints = append(taints, taint.ToString())
		}
		return "taints " + strings.Join(taints, ", ")
	case report == nil:
		return ""
	case reason == reports.ReasonMalformed:
		return strings.ReplaceAll(report.Err().Error(), "\n", "; ")
	case reason == reports.ReasonStale:
		if beat, ok := report.Heartbeat(); ok && !beat.IsZero() {
			return "last heartbeat " + beat.UTC().Format(time.RFC3339)
		}
		return "its heartbeat is unreadable"
	default:
		return ""
	}
}

// taintsOf returns the taints that one of the two taint filters looks at.
func taintsOf(w *whatif.Scheduler, node fwk.NodeInfo, plugin string) []v1.Taint {
	if plugin == names.TaintToleration {
		return slices.DeleteFunc(slices.Clone(node.Node().Spec.Taints), func(t v1.Taint) bool { return t.Effect == v1.TaintEffectPreferNoSchedule })
	}
	var taints []v1.Taint
	if report := w.Report(node.Node().Name); report != nil {
		for _, taint := range report.Taints {
			taints = append(taints, taint.Taint)
		}
	}
	return taints
}
