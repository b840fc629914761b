// Package unenforced tells the owner of a pod that asks for NUMA binding when
// the scheduler did not check it.
//
// Whichever of ebb's plugins a profile runs at Reserve sends the event, so that
// a profile without NodeResourceTopology warns too.
package unenforced

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/cyclestate"
	"github.com/ebb-scheduler/ebb/internal/numa"
	"github.com/ebb-scheduler/ebb/internal/qos"
)

// Reason is the event's reason.
const Reason = "NUMANotEnforced"

const (
	binding   = consts.PodAnnotationMemoryEnhancementNumaBinding
	exclusive = consts.PodAnnotationMemoryEnhancementNumaExclusive

	warnedKey fwk.StateKey = "ebb.sh/numa-warned"
)

// A Filter checks NUMA binding.
type Filter interface {
	fwk.FilterPlugin
	// WhyNotChecked returns "" if it checks the pod, which is bound to NUMA, on the node.
	WhyNotChecked(state fwk.CycleState, pod *v1.Pod, node string) string
}

// filters are by handle, as a framework does not give its plugins back. A note in
// the cycle's state will not do: on a node with nominations, filters get a copy of it.
var filters sync.Map

// Register makes a filter known to the other plugins of its profile, until ctx ends.
func Register(ctx context.Context, handle fwk.Handle, filter Filter) {
	filters.Store(handle, filter)
	context.AfterFunc(ctx, func() { filters.Delete(handle) })
}

func whyNotChecked(handle fwk.Handle, state fwk.CycleState, pod *v1.Pod, node string) string {
	registered, _ := filters.Load(handle)
	if filter, ok := registered.(Filter); ok && filtersWith(handle, filter.Name()) {
		return filter.WhyNotChecked(state, pod, node)
	}
	return "the scheduler's profile does not filter with NodeResourceTopology"
}

func filtersWith(handle fwk.Handle, plugin string) bool {
	assembled, ok := handle.(framework.Framework)
	return ok && slices.Contains(assembled.ListPlugins().Filter.Enabled, schedulerconfig.Plugin{Name: plugin})
}

// Warn sends the event, if one is due and no other plugin has. Call it from Reserve.
func Warn(handle fwk.Handle, classifier qos.Classifier, state fwk.CycleState, pod *v1.Pod, node string) {
	asked, why := request(pod, classifier)
	if len(asked) == 0 {
		return
	}
	if why == "" {
		if why = whyNotChecked(handle, state, pod, node); why == "" {
			return
		}
	}
	cyclestate.Get(state, warnedKey, func() struct{} {
		// Without a resource version, the recorder folds the warnings of further
		// attempts, as after a failed binding, into the same event.
		regarding := &v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
		handle.EventRecorder().Eventf(regarding, nil, v1.EventTypeWarning, Reason, "Scheduling",
			"%s not enforced: %.800s", strings.Join(asked, " and "), why)
		return struct{}{}
	})
}

// request returns the entries that the pod asks for, and why no profile and no
// node would enforce them, if so.
func request(pod *v1.Pod, classifier qos.Classifier) (asked []string, futile string) {
	effective, _ := numa.BindingOf(pod, classifier) // The error comes up again below.
	switch effective {
	case numa.Bound:
		return []string{binding}, ""
	case numa.Exclusive:
		return []string{binding, exclusive}, ""
	}

	// An operator's default that has no effect on this pod is no request of its.
	own, err := classifier.WithoutDefaults().Enhancement(pod, qos.MemoryEnhancement)
	for _, name := range []string{binding, exclusive} {
		if own[name] == "true" || err != nil && mentions(pod, name) {
			asked = append(asked, name)
		}
	}
	switch {
	case len(asked) == 0:
		return nil, ""
	case err != nil:
		return asked, err.Error()
	case effective == numa.Shared:
		return asked, fmt.Sprintf("the pod is %s, not %s", classifier.BoundLevel(pod), qos.Dedicated)
	default:
		return asked, "it has no effect without " + binding
	}
}

func mentions(pod *v1.Pod, entry string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(pod.Annotations)), func(value string) bool { return strings.Contains(value, entry) })
}
