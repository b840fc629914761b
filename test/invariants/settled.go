package invariants

import (
	"encoding/json"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// A Snapshot is the cluster at about one moment after the faults.
type Snapshot struct {
	Nodes                        []v1.Node
	Pods                         []v1.Pod
	Reports, PodGroups, Profiles []unstructured.Unstructured
	// FaultsEnded is when every agent should have been heard from since.
	FaultsEnded time.Time
	// Aligns asks a node's kubelet whether its NUMA zones have room for the pod.
	Aligns func(node string, pod *v1.Pod) bool
}

// Unsettled returns what ebb has yet to put right. Any of it may be about to
// change: it is a violation only if it stays.
func (c *Checker) Unsettled(s Snapshot) (found []Violation) {
	offers := map[string]Amounts{}
	for _, node := range s.Nodes {
		i := slices.IndexFunc(s.Reports, func(r unstructured.Unstructured) bool { return r.GetName() == node.Name })
		if i < 0 || readOffer(&s.Reports[i]) == nil {
			found = append(found, violation(Recovery, "%s has no sound CustomNodeResource", node.Name))
			continue
		}
		if beat, _ := time.Parse(time.RFC3339, s.Reports[i].GetAnnotations()["ebb.sh/heartbeat"]); beat.Before(s.FaultsEnded) {
			found = append(found, violation(Recovery, "the agent of %s has been silent since %s", node.Name, beat.Format(time.TimeOnly)))
		}
		offers[node.Name] = lends(&s.Reports[i])
	}

	for _, profile := range s.Profiles {
		var sentinel struct{ PodName string }
		_ = json.Unmarshal([]byte(profile.GetAnnotations()["spd.katalyst.kubewharf.io/baselineSentinel"]), &sentinel) // Garbage names no pod.
		if !slices.ContainsFunc(s.Pods, func(pod v1.Pod) bool { return pod.Name == sentinel.PodName }) {
			found = append(found, violation(Recovery, "the sentinel of ServiceProfileDescriptor %s is no pod", profile.GetName()))
		}
	}

	members := map[string][]*v1.Pod{}
	for i := range s.Pods {
		pod := &s.Pods[i]
		if gang := gangOf(pod); gang != "" {
			members[gang] = append(members[gang], pod)
		} else if waits(pod) && s.places(pod, offers, func(*v1.Pod) bool { return false }) > 0 {
			found = append(found, violation(Progress, "%s fits, and waits: %s", pod.Name, condition(pod, v1.PodScheduled).Message))
		} else if waits(pod) && s.places(pod, offers, func(other *v1.Pod) bool { return c.easyVictim(other, pod) }) > 0 {
			found = append(found, violation(Progress, "%s could preempt, and waits: %s", pod.Name, condition(pod, v1.PodScheduled).Message))
		}
	}
	for _, group := range s.PodGroups {
		found = append(found, s.judgeGang(group, members[group.GetName()], offers)...)
	}
	return found
}

func waits(pod *v1.Pod) bool { return live(pod) && pod.Spec.NodeName == "" }

// judgeGang takes the members to be alike.
func (s Snapshot) judgeGang(group unstructured.Unstructured, members []*v1.Pod, offers map[string]Amounts) (found []Violation) {
	var waiting []*v1.Pod
	var bound, running, succeeded int64
	for _, pod := range members {
		switch {
		case pod.Status.Phase == v1.PodSucceeded:
			succeeded++
		case waits(pod):
			waiting = append(waiting, pod)
		case live(pod):
			if bound++; pod.Status.Phase == v1.PodRunning {
				running++
			}
		}
	}
	number := func(path ...string) int64 {
		n, _, _ := unstructured.NestedInt64(group.Object, path...) // The CRD makes it a number, and 0 is left out.
		return n
	}
	if number("status", "running") != running || number("status", "succeeded") != succeeded {
		found = append(found, violation(Recovery, "PodGroup %s has %d running and %d succeeded members, and the status %v", group.GetName(), running, succeeded, group.Object["status"]))
	}
	missing := number("spec", "minMember") - succeeded - bound
	if bound > 0 && missing > 0 {
		found = append(found, violation(WholeGangs, "%s has %d members bound, and lacks %d", group.GetName(), bound, missing))
	}
	if next := max(1, missing); int64(len(waiting)) >= next && s.places(waiting[0], offers, func(*v1.Pod) bool { return false }) >= next {
		found = append(found, violation(Progress, "%d more members of %s fit, and wait: %s", next, group.GetName(), condition(waiting[0], v1.PodScheduled).Message))
	}
	return found
}

// places counts how many pods like this one the nodes have room for, once some others have gone.
func (s Snapshot) places(pod *v1.Pod, offers map[string]Amounts, gone func(*v1.Pod) bool) (total int64) {
	asked := Requests(pod)
	for _, node := range s.Nodes {
		if node.Spec.Unschedulable || !labels.SelectorFromSet(pod.Spec.NodeSelector).Matches(labels.Set(node.Labels)) || !s.Aligns(node.Name, pod) {
			continue
		}
		var staying []*v1.Pod
		for i := range s.Pods {
			if other := &s.Pods[i]; holds(other, node.Name) && !gone(other) {
				staying = append(staying, other)
			}
		}
		total += NewNode(amountsOf(node.Status.Allocatable), offers[node.Name], staying...).Places(asked)
	}
	return total
}

// easyVictim reports whether nothing at all stands between a preemptor and a pod.
func (c *Checker) easyVictim(pod, preemptor *v1.Pod) bool {
	return ptr.Deref(pod.Spec.Priority, 0) < ptr.Deref(preemptor.Spec.Priority, 0) && (online(preemptor) || !online(pod)) &&
		gangOf(pod) == "" && !c.setting.optsOut(pod) && c.setting.window(pod) == 0 &&
		!slices.ContainsFunc(c.budgets, func(b *budget) bool { return b.covers(pod) })
}
