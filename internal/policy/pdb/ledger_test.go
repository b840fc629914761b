package pdb

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

var web = Key{Namespace: "ns", Name: "web"}

// webBudget wants 5 healthy pods.
func webBudget(healthy, allowed int32, disrupted ...string) *policyv1.PodDisruptionBudget {
	pdb := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: web.Name, UID: "first"},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
		Status: policyv1.PodDisruptionBudgetStatus{
			CurrentHealthy: healthy, DesiredHealthy: 5, DisruptionsAllowed: allowed, DisruptedPods: map[string]metav1.Time{},
		},
	}
	for _, name := range disrupted {
		pdb.Status.DisruptedPods[name] = metav1.NewTime(time.Unix(1, 0))
	}
	return pdb
}

func podNamed(name string) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: name}}
}

func TestStatusClosesCharges(t *testing.T) {
	type versions = []*policyv1.PodDisruptionBudget
	recreated := webBudget(9, 4)
	recreated.UID = "second"
	// The budget starts with 9 healthy and 4 allowed. The deletes of a and b have been sent, that of c not.
	for name, tt := range map[string]struct {
		updates versions
		open    []string
	}{
		"no change":                               {versions{webBudget(9, 4)}, []string{"a", "b", "c"}},
		"a rise":                                  {versions{webBudget(10, 5)}, []string{"a", "b", "c"}},
		"a fall closes the oldest":                {versions{webBudget(8, 3)}, []string{"b", "c"}},
		"the larger fall counts":                  {versions{webBudget(7, 3)}, []string{"c"}},
		"a fall in the allowed alone":             {versions{webBudget(9, 3)}, []string{"b", "c"}},
		"no fall closes an unsent one":            {versions{webBudget(5, 0)}, []string{"c"}},
		"an eviction closes its own":              {versions{webBudget(9, 3, "b")}, []string{"a", "c"}},
		"the controller's echo closes no more":    {versions{webBudget(9, 3, "b"), webBudget(8, 3, "b"), webBudget(8, 3)}, []string{"a", "c"}},
		"nor when both come as one update":        {versions{webBudget(8, 3, "b")}, []string{"a", "c"}},
		"a delete beside the echo closes its own": {versions{webBudget(9, 3, "b"), webBudget(7, 2)}, []string{"c"}},
		"a drain's eviction closes none":          {versions{webBudget(9, 3, "other"), webBudget(8, 3)}, []string{"a", "b", "c"}},
		"a recreated budget starts afresh":        {versions{recreated}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			l := NewLedger(func(Key) {})
			l.Set(webBudget(9, 4))
			l.Charge(podNamed("a"), []Key{web}).Sending()
			l.Charge(podNamed("b"), []Key{web}).Sending()
			l.Charge(podNamed("c"), []Key{web})
			for _, pdb := range tt.updates {
				l.Set(pdb)
			}
			var open []string
			for _, c := range l.accounts[web].charges {
				open = append(open, c.pod)
			}
			if diff := cmp.Diff(tt.open, open); diff != "" {
				t.Errorf("open charges (-want +got):\n%s", diff)
			}
		})
	}
}

func TestRoomAndEasing(t *testing.T) {
	var relaxed bool
	l := NewLedger(func(Key) { relaxed = true })
	var charge *Charge
	atGeneration := func(spec, observed int64) func() {
		return func() {
			pdb := webBudget(7, 2)
			pdb.Generation, pdb.Status.ObservedGeneration = spec, observed
			l.Set(pdb)
		}
	}
	for _, step := range []struct {
		name    string
		do      func()
		allowed int
		relaxed bool
	}{
		{"added", func() { l.Set(webBudget(6, 1)) }, 1, false},
		{"charged", func() { charge = l.Charge(podNamed("a"), []Key{web, {Name: "unknown"}}) }, 0, false},
		{"status rises", func() { l.Set(webBudget(7, 2)) }, 1, true},
		{"charge closed", func() { charge.Close() }, 2, true},
		{"closed again", func() { charge.Close() }, 2, false},
		{"spec changed and not observed", atGeneration(1, 0), 0, true},
		{"observed", atGeneration(1, 1), 2, true},
		{"deleted", func() { l.Delete(web) }, 0, true},
	} {
		before := l.View()
		relaxed = false
		step.do()
		after := l.View()
		if after.DisruptionsAllowed(web) != step.allowed || relaxed != step.relaxed || after.RelaxedSince(before, web) != step.relaxed {
			t.Errorf("%s: room %d, notified %t, grown since %t; want room %d and both %t",
				step.name, after.DisruptionsAllowed(web), relaxed, after.RelaxedSince(before, web), step.allowed, step.relaxed)
		}
	}
}

func TestMatching(t *testing.T) {
	l := NewLedger(func(Key) {})
	set := func(namespace, name string, selector *metav1.LabelSelector) {
		l.Set(&policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector},
		})
	}
	byLabel := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	set("ns", "web", byLabel)
	set("ns", "all", &metav1.LabelSelector{})
	set("ns", "null", nil)
	set("ns", "invalid", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: "Near"}}})
	set("other", "web", byLabel)
	set("ns", "canary", &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web", "track": "canary"}})
	set("ns", "apps", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpExists}}})

	unlabelled, labelled := podNamed("a"), podNamed("b")
	labelled.Labels = byLabel.MatchLabels
	all, selectors := Key{Namespace: "ns", Name: "all"}, l.View().Selectors
	if diff := cmp.Diff([][]Key{{all}, {all, {Namespace: "ns", Name: "apps"}, web}}, [][]Key{selectors.Matching(unlabelled), selectors.Matching(labelled)}); diff != "" {
		t.Errorf("budgets of an unlabelled and a labelled pod (-want +got):\n%s", diff)
	}

	if set("ns", "web", byLabel.DeepCopy()); l.View().Selectors != selectors {
		t.Error("an update that keeps the selector replaced the selectors, which voids every memo")
	}
	if set("ns", "web", nil); slices.Contains(l.View().Selectors.Matching(labelled), web) {
		t.Error("the old selector still matches")
	}
}

func TestExemptPodsDrawNothing(t *testing.T) {
	for _, tt := range []struct {
		pod      string
		ready    v1.ConditionStatus
		policy   policyv1.UnhealthyPodEvictionPolicyType
		affected int
	}{
		{"listed", v1.ConditionTrue, policyv1.IfHealthyBudget, 0},
		{"a", v1.ConditionFalse, policyv1.AlwaysAllow, 0},
		{"a", v1.ConditionTrue, policyv1.AlwaysAllow, 1},
		{"a", v1.ConditionFalse, policyv1.IfHealthyBudget, 1},
	} {
		pdb, pod := webBudget(5, 0, "listed"), podNamed(tt.pod)
		pdb.Spec.UnhealthyPodEvictionPolicy = ptr.To(tt.policy)
		pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodReady, Status: tt.ready}}
		l := NewLedger(func(Key) {})
		l.Set(pdb)
		if got := l.View().Affected(pod, []Key{web}); len(got) != tt.affected {
			t.Errorf("%+v: draws on %v", tt, got)
		}
	}
}
