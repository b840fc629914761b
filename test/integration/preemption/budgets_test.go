package preemption

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func twoNodesOneBudget(s *scene) {
	s.node(pod("a", 10, 4).Label("app", "web"))
	s.node(pod("b", 20, 4).Label("app", "web"))
	s.budget("all", 1)
}

// secondWaitsFor has two profiles compete for budgets with room for one.
func secondWaitsFor(budgets ...string) func(*scene) {
	return func(s *scene) {
		first, second := s.add(urgent(4)), s.add(urgent(4).Scheduler("second").With(named("second")))
		s.WaitRejected(second, byBudget)
		s.wantPreempts(first, "a")
		s.wantBlocked(second, byBudget)
		for _, name := range budgets {
			s.setRoom(name, 0)
			s.setRoom(name, 1)
		}
		s.wantPreempts(second, "b")
	}
}

func (s *scene) patchBudget(name, spec string) {
	_, err := s.Client.PolicyV1().PodDisruptionBudgets(s.name).Patch(s.Ctx, name, types.MergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})
	s.Must(err)
}

func (s *scene) fullBudgetThatAllowsUnready() {
	s.budget("all", 0)
	s.patchBudget("all", `{"unhealthyPodEvictionPolicy":"AlwaysAllow"}`)
	s.setRoom("all", 0)
}

func unready(p *v1.Pod) { p.Status.Conditions = nil }

func budgetStories() []story {
	return []story{
		{"two deployments with stale budgets lose one replica each", func(s *scene) {
			for n := range 3 {
				s.nodeOf(map[v1.ResourceName]string{v1.ResourceCPU: "2"},
					pod(fmt.Sprint("api-", n), 10, 1).Label("app", "api"), pod(fmt.Sprint("web-", n), 20, 1).Label("app", "web"))
			}
			s.budget("api", 1)
			s.budget("web", 1)
		}, func(s *scene) {
			first, second, third := s.add(urgent(1)), s.add(urgent(1).With(named("second"))), s.add(urgent(1).With(named("third")))
			s.waitNominated(first)
			s.waitNominated(second)
			s.WaitEvent(third, "FailedScheduling", byBudget)
			s.wantTerminating("api-0 web-0")
		}},
		{"a drain after a preemption gets 429", twoNodesOneBudget, func(s *scene) {
			s.wantPreempts(s.add(urgent(4)), "a")
			if err := s.drain("b"); !apierrors.IsTooManyRequests(err) {
				s.T.Errorf("the drain got %v, want 429", err)
			}
		}},
		{"a preemptor after a drain waits", func(s *scene) {
			twoNodesOneBudget(s)
			s.nodeOf(map[v1.ResourceName]string{v1.ResourceCPU: "1"}, pod("drained", 10, 1))
			s.Must(s.drain("drained"))
			s.DeletePod(s.pods["drained"])
		}, waits(urgent(4), "2 "+byBudget)},
		// The Eviction API holds neither of the next two.
		{"pods under two budgets are charged to both", func(s *scene) { twoNodesOneBudget(s); s.budget("web", 1) }, secondWaitsFor("all", "web")},
		{"pods that have not started are charged", func(s *scene) {
			for i, name := range []string{"a", "b"} {
				s.node(pod(name, int32(i), 4).With(func(p *v1.Pod) { p.Status = v1.PodStatus{} }))
			}
			s.budget("all", 1)
		}, secondWaitsFor("all")},
		{"a status older than its spec gives no room", func(s *scene) {
			halvesWithBudget(s)
			s.patchBudget("all", `{"maxUnavailable":2}`)
		}, waits(urgent(2), byBudget)},
		{"an unready pod is exempt under AlwaysAllow", func(s *scene) {
			s.node(pod("a", 10, 2), pod("b", 20, 2).With(unready))
			s.fullBudgetThatAllowsUnready()
		}, evicts(urgent(2), "b")},
	}
}
