package preemption

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

func (s *scene) wantDisruptionReason(name, want string) {
	s.T.Helper()
	if _, c := podutil.GetPodCondition(&s.Current(s.pods[name]).Status, v1.DisruptionTarget); c == nil || c.Status != v1.ConditionTrue || c.Reason != want {
		s.T.Errorf("pod %s has the DisruptionTarget condition %v, want the reason %s", name, c, want)
	}
}

// recordStories are about what a preemption leaves on the pods involved.
func recordStories() []story {
	return []story{
		{"conditions, events and the annotation", func(s *scene) {
			s.node(pod("a", 10, 2).Label("app", "web"), pod("b", 20, 2))
			s.budget("web", 1)
		}, func(s *scene) {
			p, node := s.add(urgent(4)), s.nodeName(1)
			s.waitNominated(p)
			s.WaitEvent(p, "FailedScheduling", "preemption: found a potential placement for pod on node "+node+", preempting 2 victims")
			s.wantDisruptionReason("a", "EvictionByEvictionAPI")
			s.wantDisruptionReason("b", "PreemptionByScheduler")
			for _, victim := range []string{"a", "b"} {
				s.WaitEvent(s.pods[victim], "Preempted", fmt.Sprintf("Preempted by pod %s on node %s", p.UID, node))
			}
			s.wantPreempts(p, "a b")
			want := fmt.Sprintf(`{"node":%q,"victims":[{"name":"b","namespace":%[2]q,"uid":%[3]q},{"name":"a","namespace":%[2]q,"uid":%[4]q}]}`,
				node, s.name, s.pods["b"].UID, s.pods["a"].UID)
			if got := s.Current(p).Annotations[nominatedNode]; got != want {
				s.T.Errorf("annotation after binding:\n got %s\nwant %s", got, want)
			}
		}},
		{"a higher priority takes over a nomination and evicts nobody more", func(s *scene) {
			s.node(pod("a", 10, 4))
		}, func(s *scene) {
			low := s.waitNominated(s.add(urgent(4).Priority(50).With(named("low"))))
			s.wantPreempts(s.add(urgent(4)), "a")
			s.waitUnnominated(low)
			s.WaitEvent(s.pods["a"], "Preempted", string(low.UID))
			if events := s.Events(s.pods["a"], "Preempted"); len(events) != 1 {
				s.T.Errorf("the victim was preempted %d times", len(events))
			}
		}},
		{"a pod that is terminating anyway spares a cheaper one", func(s *scene) {
			s.node(pod("a", 1, 4))
			s.node(pod("b", 90, 4).Annotation(preemptible, "false"))
			s.Must(s.Client.CoreV1().Pods(s.name).Delete(s.Ctx, "b", metav1.DeleteOptions{}))
		}, evicts(urgent(4), "b")},
		{"a malformed annotation gives one event, whoever reads it and however often", func(s *scene) {
			s.node(pod("a", 10, 2).With(s.class(preemptible, "no")), pod("b", 10, 2).With(ownedBy("Application", "x")))
		}, func(s *scene) {
			p := s.add(urgent(4).Annotation(potentialVictims, "x"))
			s.wantBlocked(p, "1 "+byOptOut, "1 victims are not in potential-victims")
			s.WaitEvent(p, "InvalidAnnotation", potentialVictims, "read as []")
			second := s.add(urgent(4).Scheduler("second").With(named("second")))
			s.WaitEvent(second, "FailedScheduling", byOptOut)

			class, err := s.Client.SchedulingV1().PriorityClasses().Get(s.Ctx, s.name, metav1.GetOptions{})
			s.Must(err)
			s.WaitEvent(class, "InvalidAnnotation", preemptible, `"no"`)
			if events := s.Events(class, "InvalidAnnotation"); len(events) != 1 || events[0].Series != nil {
				s.T.Errorf("want one event that was not repeated, got %v", events)
			}
		}},
	}
}
