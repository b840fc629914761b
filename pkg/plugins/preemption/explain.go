package preemption

import (
	"context"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/scheduler/planner"
)

// Plan is PostFilter up to its decision, for kubectl ebb. It is nil where preemption is disabled.
func (pl *plugin) Plan(ctx context.Context, state fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*planner.Plan, error) {
	if pl.disabled {
		return nil, nil
	}
	return pl.planner.Plan(ctx, state, pod, statuses)
}
