package sample

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Pod is an active pod, and what the agent knows about it.
type Pod struct {
	*v1.Pod
	Level qos.Level
	// Reclaimed pods are of that level or request a reclaimed resource. All others are online.
	Reclaimed bool
	// Request is native, and ReclaimedRequest what the pod borrows.
	Request, ReclaimedRequest resources.Amounts
	// Baseline pods belong to their workload's control group.
	Baseline bool
	// ExclusiveCPUs is set if the kubelet has pinned CPUs to the pod.
	ExclusiveCPUs bool
	// Usage is nil unless the pod is measured.
	Usage *Usage
}

// Usage is what a pod used in a sample.
type Usage struct {
	Amount resources.Amounts
	Cgroup
}

// Describe returns what follows from the pod's own fields.
func Describe(pod *v1.Pod, classifier qos.Classifier) *Pod {
	level, borrowed := classifier.BoundLevel(pod), resources.ReclaimedRequests(pod)
	// During a resize the larger of the old and the new request counts, as it does for the scheduler.
	resizing := resourcehelper.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true}
	return &Pod{
		Pod:              pod,
		Level:            level,
		Reclaimed:        level == qos.Reclaimed || !borrowed.IsZero(),
		Request:          resources.NativeAmounts(resourcehelper.PodRequests(pod, resizing)),
		ReclaimedRequest: resources.Amounts{MilliCPU: borrowed.MilliCPU, Memory: borrowed.Memory},
	}
}

// Describer is Describe with a memo, as most pods are the same from one sample
// to the next. It is safe for concurrent use.
type Describer struct {
	Classifier qos.Classifier

	mu   sync.Mutex
	memo map[*v1.Pod]*Pod
}

// Describe returns descriptions that the caller may change. The objects must never change.
func (d *Describer) Describe(objects []*v1.Pod) []*Pod {
	d.mu.Lock()
	defer d.mu.Unlock()
	memo, pods := make(map[*v1.Pod]*Pod, len(objects)), make([]*Pod, len(objects))
	for i, object := range objects {
		if memo[object] = d.memo[object]; memo[object] == nil {
			memo[object] = Describe(object, d.Classifier)
		}
		pods[i] = new(*memo[object])
	}
	d.memo = memo
	return pods
}

// Terminating reports whether the pod has been told to stop.
func (p *Pod) Terminating() bool { return p.DeletionTimestamp != nil }

// Borrowed sums the reclaimed requests of the pods that are not terminating.
func Borrowed(pods []*Pod) resources.Amounts {
	var sum resources.Amounts
	for _, pod := range pods {
		if !pod.Terminating() {
			sum = sum.Plus(pod.ReclaimedRequest)
		}
	}
	return sum
}
