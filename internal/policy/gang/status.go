package gang

import (
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
)

// StatusWith returns the status that the group should have, given all its members.
func (g *Group) StatusWith(members []*v1.Pod, now time.Time) v1alpha1.PodGroupStatus {
	status := v1alpha1.PodGroupStatus{OccupiedBy: g.Status.OccupiedBy, ScheduleStartTime: g.Status.ScheduleStartTime}
	var live int32
	for _, pod := range members {
		switch {
		case pod.Status.Phase == v1.PodSucceeded:
			status.Succeeded++
		case pod.Status.Phase == v1.PodFailed:
			status.Failed++
		case Live(pod):
			live++
			if pod.Status.Phase == v1.PodRunning {
				status.Running++
			}
		}
	}

	status.Phase = g.phase(status, live)
	if !g.Started() && (status.Phase == v1alpha1.PodGroupScheduling || status.Phase == v1alpha1.PodGroupRunning) {
		status.ScheduleStartTime, status.OccupiedBy = metav1.NewTime(now), owners(members)
	}
	return status
}

func (g *Group) phase(counts v1alpha1.PodGroupStatus, live int32) v1alpha1.PodGroupPhase {
	minMember, last := g.Spec.MinMember, g.Status.Phase
	switch {
	case counts.Succeeded >= minMember:
		return v1alpha1.PodGroupFinished
	case live == 0 && (last == v1alpha1.PodGroupFinished || last == v1alpha1.PodGroupFailed):
		return last // The outcome outlives the pods.
	case counts.Running+counts.Succeeded >= minMember:
		return v1alpha1.PodGroupRunning
	case live+counts.Succeeded >= minMember:
		return v1alpha1.PodGroupScheduling
	case counts.Failed > 0 && counts.Failed+counts.Running+counts.Succeeded >= minMember:
		return v1alpha1.PodGroupFailed
	default:
		return v1alpha1.PodGroupPending
	}
}

// owners lists the owners of the first member, by name, that has any.
func owners(members []*v1.Pod) string {
	var first *v1.Pod
	for _, pod := range members {
		if len(pod.OwnerReferences) > 0 && (first == nil || pod.Name < first.Name) {
			first = pod
		}
	}
	if first == nil {
		return ""
	}
	var names []string
	for _, owner := range first.OwnerReferences {
		names = append(names, first.Namespace+"/"+owner.Name)
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}
