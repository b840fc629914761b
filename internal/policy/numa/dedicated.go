package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
)

// A Promise is what a dedicated_cores pod's annotations ask for. The zero value is that of any other pod.
type Promise struct {
	Binding Binding
	// Pinnable is set if a kubelet would give the main container exclusive CPUs.
	Pinnable bool
}

// PromiseOf reads a pod.
func PromiseOf(pod *v1.Pod, classifier qos.Classifier) Promise {
	binding, _ := BindingOf(pod, classifier) // An unreadable enhancement binds nothing.
	if binding == Shared || len(pod.Spec.Containers) == 0 {
		return Promise{}
	}
	main := max(0, slices.IndexFunc(pod.Spec.Containers, func(c v1.Container) bool { return c.Name == pod.Annotations[MainContainerAnnotation] }))
	milli := newRequests(pod.Spec.Containers[main].Resources.Requests).of(v1.ResourceCPU)
	return Promise{Binding: binding, Pinnable: isPinned(pod) && milli > 0 && isWholeCPUs(milli)}
}

// BrokenOn returns why a node with a vanilla kubelet cannot keep the promise, or "". Preemption mends none of these.
func (p Promise) BrokenOn(node *report.Topology) string {
	singleZone := node.Alignment == report.SingleZone && node.Policy != report.UnknownPolicy
	switch {
	case p.Binding == Shared || !node.Pins.Known:
		return ""
	case p.Binding == Exclusive: // No kubelet setting keeps other pods' memory out of a zone.
		return "node(s) cannot enforce numa_exclusive"
	case !p.Pinnable:
		return "dedicated_cores needs a Guaranteed pod with whole CPUs"
	case !node.Pins.CPU:
		return "node(s) do not pin CPUs"
	case p.Binding == Bound && (!node.Pins.Memory || !singleZone):
		return "node(s) cannot enforce numa_binding"
	default:
		return ""
	}
}

// On returns the rules for a node. Whatever the profile says, only the kubelet pins where it is vanilla.
func (r *Rules) On(node *report.Topology) *Rules {
	if r.Native || !node.Pins.Known {
		return r
	}
	return &Rules{Native: true, Classifier: r.Classifier}
}

// On returns the pod as those rules see it.
func (p *Pod) On(node *report.Topology) *Pod {
	if p.native == nil || !node.Pins.Known {
		return p
	}
	return p.native
}

// Promise returns what the pod's annotations ask for.
func (p *Pod) Promise() Promise { return p.promise }
