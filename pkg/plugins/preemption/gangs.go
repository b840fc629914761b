package preemption

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/scheduler/planner"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/gangs"
)

// nominateGang keeps the room of a complete plan for the preemptor's siblings.
// It nominates them in memory, and retries them: each then either waits in
// Permit or fails, and both ways the scheduler writes its nomination.
func (e *executor) nominateGang(preemptor *v1.Pod, plan *planner.Plan) {
	record := &gangs.Plan{Nodes: map[types.UID]string{}}
	for _, p := range plan.Placements(preemptor) {
		record.Nodes[p.Pod.UID] = p.Node
		for _, v := range p.Victims {
			record.Victims = append(record.Victims, v.Pod.Pod)
		}
	}
	e.gangs().SetPlan(plan.Gang.Key, record)

	logger, retried := klog.FromContext(e.ctx), map[string]*v1.Pod{}
	for _, pod := range slices.DeleteFunc(e.gangs().Pending(plan.Gang.Key), func(pod *v1.Pod) bool { return pod.UID == preemptor.UID }) {
		if node := record.Nodes[pod.UID]; node != "" || pod.Status.NominatedNodeName != "" {
			e.handle.AddNominatedPod(logger, &framework.PodInfo{Pod: pod}, &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride, NominatedNodeName: node})
			retried[string(pod.UID)] = pod
		}
	}
	e.handle.Activate(logger, retried)
}
