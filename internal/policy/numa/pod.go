package numa

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	v1qos "k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

const (
	// MainContainerAnnotation names the container that dynamic policies align.
	MainContainerAnnotation = "kubernetes.io/main-container-name"

	milliPerCPU = 1000
	// maxRequest is more than all the zones of a node can have together, and
	// far enough from overflow to be added to itself.
	maxRequest = 2 * report.MaxZones * report.MaxZoneAmount
)

// Pod is what the rules need to know about a pod, whatever the node. It never
// changes, and may be shared between goroutines.
type Pod struct {
	binding Binding
	err     error
	promise Promise
	// native is a dedicated_cores pod under the kubelet's rules, if it was read under others.
	native *Pod
	// containers are in the kubelet's order: init containers first.
	containers []container
	main       int
	// whole is the pod as one unit.
	whole container

	checked, needsReport, scored bool
	// splitByte is set if a container would have a fraction of a byte pinned.
	splitByte bool
}

type container struct {
	name string
	// temporary marks a plain init container, whose resources later
	// containers may use again.
	temporary bool
	requests  requests
	// aligned are the requests that the kubelet's managers align.
	aligned requests
}

type request struct {
	name   v1.ResourceName
	amount int64
}

// requests are sorted by name, and keep explicit zeros: to the kubelet and in
// scores, naming a resource differs from leaving it out.
type requests []request

func (rs requests) find(name v1.ResourceName) (int, bool) {
	return slices.BinarySearchFunc(rs, name, func(r request, name v1.ResourceName) int { return cmp.Compare(r.name, name) })
}

func (rs requests) has(name v1.ResourceName) bool {
	_, ok := rs.find(name)
	return ok
}

func (rs requests) of(name v1.ResourceName) int64 {
	if i, ok := rs.find(name); ok {
		return rs[i].amount
	}
	return 0
}

func (rs *requests) raise(name v1.ResourceName, amount int64) {
	amount = min(amount, maxRequest)
	if i, ok := rs.find(name); ok {
		(*rs)[i].amount = max((*rs)[i].amount, amount)
	} else {
		*rs = slices.Insert(*rs, i, request{name, amount})
	}
}

func newRequests(list v1.ResourceList) requests {
	rs := make(requests, 0, len(list))
	for name, q := range list {
		rs = append(rs, request{name, min(resources.AmountOf(name, q), maxRequest)})
	}
	slices.SortFunc(rs, func(a, b request) int { return cmp.Compare(a.name, b.name) })
	return rs
}

// NewPod reads a pod.
func (r *Rules) NewPod(pod *v1.Pod) *Pod {
	p := &Pod{containers: make([]container, 0, len(pod.Spec.InitContainers)+len(pod.Spec.Containers))}
	p.promise = PromiseOf(pod, r.Classifier)
	pinned := r.Native && isPinned(pod)
	p.main = len(pod.Spec.InitContainers)
	wholeCPUs := true
	for spec, containerType := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		c := container{
			name:      spec.Name,
			temporary: containerType == podutil.InitContainers && !podutil.IsRestartableInitContainer(spec),
			requests:  newRequests(spec.Resources.Requests),
		}
		if containerType == podutil.Containers && spec.Name == pod.Annotations[MainContainerAnnotation] {
			p.main = len(p.containers)
		}
		if r.Native {
			c.aligned = alignedRequests(c.requests, pinned)
			p.splitByte = p.splitByte || pinned && hasSplitByte(spec.Resources.Requests)
			wholeCPUs = wholeCPUs && isWholeCPUs(c.requests.of(v1.ResourceCPU))
		}
		p.containers = append(p.containers, c)
	}

	if !r.Native {
		p.binding, p.err = BindingOf(pod, r.Classifier)
		p.checked = p.binding >= Bound && p.main < len(p.containers)
		p.needsReport, p.scored = p.checked, p.checked
		if p.binding >= Dedicated {
			p.native = (&Rules{Native: true, Classifier: r.Classifier}).NewPod(pod)
		}
		return p
	}
	p.whole = p.asOneUnit(pod)
	p.checked = slices.ContainsFunc(p.containers, func(c container) bool { return len(c.aligned) > 0 })
	p.needsReport = pinned
	p.scored = wholeCPUs && v1qos.GetPodQOS(pod) == v1.PodQOSGuaranteed
	return p
}

// Err says why the pod cannot be judged: its memory enhancement is unreadable.
func (p *Pod) Err() error { return p.err }

// Signature is equal for pods that get the same verdict and score on every node.
func (p *Pod) Signature() string {
	if !p.checked && !p.scored && p.promise.Binding == Shared {
		return ""
	}
	var signature []byte
	if p.native != nil {
		signature = []byte(p.native.Signature())
	}
	signature = fmt.Appendln(signature, p.promise, p.binding, p.main, p.checked, p.needsReport, p.scored, p.splitByte, p.whole)
	for _, c := range p.containers {
		signature = fmt.Appendln(signature, c.temporary, c.requests, c.aligned)
	}
	return string(signature)
}

// Checked reports whether any node's zones could refuse the pod.
func (p *Pod) Checked() bool { return p.checked }

// NeedsReport reports whether the pod must keep off nodes whose zones are unknown.
func (p *Pod) NeedsReport() bool { return p.needsReport }

// Scored reports whether the pod prefers some zones to others.
func (p *Pod) Scored() bool { return p.scored }

// isPinned reports whether the kubelet's CPU and memory managers act on a pod.
func isPinned(pod *v1.Pod) bool {
	return v1qos.GetPodQOS(pod) == v1.PodQOSGuaranteed && !resourcehelper.IsPodLevelResourcesSet(pod)
}

// isWholeCPUs counts a saturated request as whole, so that it is refused.
func isWholeCPUs(milli int64) bool {
	return milli%milliPerCPU == 0 || milli == maxRequest
}

func isMemory(name v1.ResourceName) bool {
	return name == v1.ResourceMemory || v1helper.IsHugePageResourceName(name)
}

func alignedRequests(rs requests, pinned bool) requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r request) bool {
		if r.name == v1.ResourceCPU {
			return !pinned || r.amount == 0 || !isWholeCPUs(r.amount)
		}
		return isMemory(r.name) && !pinned
	})
}

// hasSplitByte finds quantities such as 1.1Gi, for which the kubelet's memory
// manager fails the pod.
func hasSplitByte(list v1.ResourceList) bool {
	for name, quantity := range list {
		if isMemory(name) && !quantity.RoundUp(0) {
			return true
		}
	}
	return false
}

func (p *Pod) asOneUnit(pod *v1.Pod) container {
	whole := container{
		requests: peak(p.containers, func(c *container) requests { return c.requests }),
		aligned:  peak(p.containers, func(c *container) requests { return c.aligned }),
	}
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		whole.requests = newRequests(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{ExcludeOverhead: true}))
	}
	// The memory manager overlooks page sizes that no app container names.
	apps := p.containers[len(pod.Spec.InitContainers):]
	whole.aligned = slices.DeleteFunc(whole.aligned, func(r request) bool {
		return isMemory(r.name) && !slices.ContainsFunc(apps, func(c container) bool { return c.aligned.has(r.name) })
	})
	return whole
}

// peak returns the most that the containers need at any one time.
func peak(containers []container, of func(*container) requests) requests {
	var running, most requests
	for i := range containers {
		c := &containers[i]
		for _, r := range of(c) {
			total := running.of(r.name) + r.amount
			most.raise(r.name, total)
			if !c.temporary {
				running.raise(r.name, total)
			}
		}
	}
	return most
}

// PinnedMilliCPU returns the millicores that a kubelet with the static CPU
// manager sets aside for a pod.
func PinnedMilliCPU(pod *v1.Pod) int64 {
	if !isPinned(pod) {
		return 0
	}
	return (&Rules{Native: true}).NewPod(pod).whole.aligned.of(v1.ResourceCPU)
}
