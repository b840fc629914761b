package preemption

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The fast path leaves these plugins' PreFilter until a dry run needs it.
func TestVictimsAreFoundByAffinityAndSpread(t *testing.T) {
	web := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	avoidsWeb := func(p *v1.Pod) {
		p.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{TopologyKey: v1.LabelHostname, LabelSelector: web}},
		}}
	}
	spreads := func(p *v1.Pod) {
		p.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{TopologyKey: v1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: web}}
	}
	stage := setUp(t, story{"the pod that it avoids", func(s *scene) {
		s.node(pod("a", 1, 1), pod("b", 2, 1).Label("app", "web"))
	}, func(s *scene) {
		s.wantPreempts(s.add(urgent(1).With(avoidsWeb)), "b")
	}}, story{"the pod that avoids it", func(s *scene) {
		s.node(pod("a", 1, 1), pod("b", 2, 1).With(avoidsWeb))
	}, func(s *scene) {
		s.wantPreempts(s.add(urgent(1).Label("app", "web")), "b")
	}}, story{"not the cheapest, where it would be one too many", func(s *scene) {
		s.node(pod("a", 1, 3), pod("sibling", 200, 1).Label("app", "web"))
		s.node(pod("b", 2, 4))
	}, func(s *scene) {
		s.wantPreempts(s.add(urgent(1).Label("app", "web").With(spreads)), "b")
	}})
	stage.env.Scheduler(defaultConfig())
	stage.playTogether(t)
}
