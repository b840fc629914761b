package fastpath

import (
	"context"
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	schedulermetrics "k8s.io/kubernetes/pkg/scheduler/metrics"
)

const (
	// minParallel is how many nodes make it worth waking other goroutines.
	minParallel = 512
	// maxShared bounds the search for an equal rejection.
	maxShared = 32
)

// verdicts are what each node said to one shape, by slot.
type verdicts struct {
	asOf tick
	// rejections are nil for feasible nodes, which alone have scores.
	rejections []*fwk.Status
	scores     []scores
	// shared are rejections that many nodes point to, where each would hold a copy.
	shared []*fwk.Status
}

// refresh judges the nodes that have changed. It returns false if a plugin failed.
func (v *verdicts) refresh(ctx context.Context, nodes *nodeTable, parallelizer fwk.Parallelizer, judge func(context.Context, fwk.NodeInfo) (scores, *fwk.Status)) bool {
	if v.asOf == 0 {
		v.rejections, v.scores = make([]*fwk.Status, len(nodes.list)), make([]scores, len(nodes.list))
	}
	outdated := slices.Collect(nodes.changes(&v.asOf))
	judgeOne := func(i int) {
		slot := outdated[i]
		v.scores[slot], v.rejections[slot] = judge(ctx, nodes.list[slot])
	}
	if len(outdated) >= minParallel {
		parallelizer.Until(ctx, len(outdated), judgeOne, schedulermetrics.Filter)
	} else {
		for i := range outdated {
			judgeOne(i)
		}
	}

	for _, slot := range outdated {
		switch status := v.rejections[slot]; {
		case status.IsSuccess():
			v.rejections[slot] = nil
		case status.IsRejected():
			v.rejections[slot] = v.share(status)
		default:
			return false
		}
	}
	// The parallelizer leaves work undone when the context ends.
	return ctx.Err() == nil
}

func (v *verdicts) share(status *fwk.Status) *fwk.Status {
	for _, shared := range v.shared {
		if sameRejection(shared, status) {
			return shared
		}
	}
	if len(v.shared) < maxShared {
		v.shared = append(v.shared, status)
	}
	return status
}

// sameRejection ignores the order of reasons, which NodeResourcesFit takes from a map.
func sameRejection(a, b *fwk.Status) bool {
	if a.Code() != b.Code() || a.Plugin() != b.Plugin() {
		return false
	}
	ours, theirs := a.Reasons(), b.Reasons()
	return len(ours) == len(theirs) && !slices.ContainsFunc(ours, func(reason string) bool { return !slices.Contains(theirs, reason) })
}
