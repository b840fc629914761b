package whatif

import (
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/gang"
	"github.com/ebb-scheduler/ebb/pkg/plugins/coscheduling"
)

// GangOf returns the pod's PodGroup, if it names one and its profile has gangs.
func (w *Scheduler) GangOf(pod *v1.Pod) (gang.Key, bool) {
	key, member := gang.KeyOf(pod)
	return key, member && w.Runs(pod, coscheduling.Name)
}

// Units splits pods, in their order, into what Place takes: gangs and lone pods.
func (w *Scheduler) Units(pods []*v1.Pod) [][]*v1.Pod {
	var units [][]*v1.Pod
	index := map[gang.Key]int{}
	for _, pod := range pods {
		key, member := w.GangOf(pod)
		if i, seen := index[key]; member && seen {
			units[i] = append(units[i], pod)
			continue
		}
		if member {
			index[key] = len(units)
		}
		units = append(units, []*v1.Pod{pod})
	}
	return units
}
