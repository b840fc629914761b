package fastpath

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// A cycleFramework is a profile's framework for one cycle. If upstream's path takes
// the cycle over, it spares that path what is known already.
type cycleFramework struct {
	framework.Framework
	nodes     *nodeTable
	preFilter *preFilterOutcome
}

type preFilterOutcome struct {
	subset  *fwk.PreFilterResult
	status  *fwk.Status
	plugins sets.Set[string]
}

// RunPreFilterPlugins runs them once, however often it is called.
func (h *cycleFramework) RunPreFilterPlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod) (*fwk.PreFilterResult, *fwk.Status, sets.Set[string]) {
	if h.preFilter == nil {
		subset, status, plugins := h.Framework.RunPreFilterPlugins(ctx, state, pod)
		h.preFilter = &preFilterOutcome{subset, status, plugins}
	}
	return h.preFilter.subset, h.preFilter.status, h.preFilter.plugins
}

// RunFilterPluginsWithNominatedPods saves a logger and two of the queue's locks on a node that has none.
func (h *cycleFramework) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	if len(h.nodes.nominees.bySlot) > 0 && h.nodes.hasNominees(h.nodes.slots[node.Node().Name]) {
		return h.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	}
	return h.RunFilterPlugins(ctx, state, pod, node)
}
