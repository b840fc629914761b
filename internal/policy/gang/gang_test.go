package gang

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func parse(t *testing.T, fields string) *Group {
	t.Helper()
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte("{apiVersion: v1, kind: PodGroup, metadata: {name: g}, "+fields+"}"), &object); err != nil {
		t.Fatal(err)
	}
	return Parse(&object)
}

func TestLabelWinsOverAnnotation(t *testing.T) {
	for want, pod := range map[string]*objects.PodBuilder{
		"a": objects.Pod("p").Label(Label, "a").Annotation(Annotation, "b"),
		"b": objects.Pod("p").Label(Label, "").Annotation(Annotation, "b"),
		"":  objects.Pod("p").Annotation(Annotation, ""),
	} {
		if key, isMember := KeyOf(pod.Obj()); key.Name != want || isMember != (want != "") {
			t.Errorf("got %v, %t; want %q", key, isMember, want)
		}
	}
}

func TestNonsenseIsNamed(t *testing.T) {
	for fields, want := range map[string]string{
		"spec: {minMember: -2}":                       "spec.minMember",
		"spec: {minMember: two}":                      "spec.minMember",
		"spec: {minMember: 4294967297}":               "spec.minMember",
		"spec: {scheduleTimeoutSeconds: 1m}":          "spec.scheduleTimeoutSeconds",
		"spec: {minResources: {cpu: lots}}":           "spec.minResources[cpu]",
		"spec: {minResources: {cpu: -1}}":             "spec.minResources[cpu]",
		`spec: {minResources: {cpu: "1e-999999999"}}`: "spec.minResources[cpu]",
		"spec: {minResources: [cpu]}":                 "spec.minResources",
		"spec: 3":                                     "decode",
	} {
		if g := parse(t, fields); g.Name != "g" || g.Err == nil || !strings.Contains(g.Err.Error(), want) {
			t.Errorf("%s gives %q with %v, want an error with %s", fields, g.Name, g.Err, want)
		}
	}
}

func TestQuorum(t *testing.T) {
	const started = "spec: {minMember: 4}, status: {scheduleStartTime: '2026-01-01T00:00:00Z'}"
	for name, c := range map[string]struct {
		fields           string
		count            Count
		met, short       bool
		missing, surplus int
	}{
		"minMember defaults to 1":         {"", Count{}, false, true, 1, 0},
		"enough members, too few placed":  {"spec: {minMember: 3}", Count{Eligible: 3, Placed: 2}, false, false, 1, 0},
		"a member to spare":               {"spec: {minMember: 3}", Count{Eligible: 4, Placed: 4}, true, false, 0, 1},
		"succeeded members need no place": {"spec: {minMember: 3}, status: {succeeded: 2}", Count{Eligible: 1, Placed: 1}, true, false, 0, 0},
		"more succeeded than needed":      {"spec: {minMember: 1}, status: {succeeded: 5}", Count{Eligible: 1, Placed: 1}, true, false, 0, 1},
		"started and still running":       {started, Count{Eligible: 2, Placed: 1, Running: 1}, true, false, 3, 0},
		"started, but none runs":          {started, Count{Eligible: 2, Placed: 1}, false, true, 3, 0},
		"running, but never started":      {"spec: {minMember: 4}", Count{Eligible: 2, Placed: 1, Running: 1}, false, true, 3, 0},
	} {
		q := Quorum{parse(t, c.fields), c.count}
		if got, want := fmt.Sprint(q.Valid(), q.Met(), q.Short(), q.Missing(), q.Surplus()), fmt.Sprint(true, c.met, c.short, c.missing, c.surplus); got != want {
			t.Errorf("%s: valid, met, short, missing and surplus are %s, want %s", name, got, want)
		}
	}
}

func TestGivesUp(t *testing.T) {
	for name, c := range map[string]struct {
		minMember, members, placed, failed, percent int
		want                                        bool
	}{
		"a third is missing":                {3, 3, 2, 1, 10, true},
		"a tenth is missing":                {10, 10, 9, 1, 10, false},
		"a little over a tenth":             {19, 19, 17, 1, 10, true},
		"0 percent tolerates nothing":       {1000, 1000, 999, 1, 0, true},
		"100 percent tolerates all":         {3, 3, 0, 3, 100, false},
		"untried members may yet suffice":   {2, 4, 0, 2, 10, false},
		"untried members no longer suffice": {2, 4, 0, 3, 10, true},
	} {
		q := Quorum{&Group{PodGroup: *objects.PodGroup("g", c.minMember)}, Count{Eligible: c.members, Placed: c.placed}}
		if got := (Policy{RejectPercent: c.percent}).GivesUp(q, c.failed); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestBackoffAndTimeout(t *testing.T) {
	p := Policy{Wait: time.Minute, MinBackoff: 3 * time.Second}
	for n, want := range map[int][2]time.Duration{1: {1, 3}, 2: {2, 3}, 4: {8, 8}, 5: {10, 10}, math.MaxInt: {10, 10}} {
		if got := [2]time.Duration{Policy{}.Backoff(n) / time.Second, p.Backoff(n) / time.Second}; got != want {
			t.Errorf("rejection %d pauses for %d seconds, want %d", n, got, want)
		}
	}
	for seconds, want := range map[string]time.Duration{"null": time.Minute, "0": time.Minute, "-1": time.Minute, "5": 5 * time.Second, "2147483647": MaxWait} {
		if got := parse(t, "spec: {scheduleTimeoutSeconds: "+seconds+"}").Timeout(p); got != want {
			t.Errorf("%s gives %s, want %s", seconds, got, want)
		}
	}
}

func TestQueueOrder(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	order := []Rank{
		{2, late, Key{Namespace: "z", Name: "z"}, "z"},
		{1, early, Key{Namespace: "z", Name: "z"}, "z"},
		{1, late, Key{Namespace: "a", Name: "z"}, "z"},
		{1, late, Key{Namespace: "b", Name: "g"}, "y"},
		{1, late, Key{Namespace: "b", Name: "g"}, "z"},
		{1, late, Key{Namespace: "b", Name: "h"}, "a"},
	}
	for i, a := range order {
		for j, b := range order {
			if a.Before(b) != (i < j) {
				t.Errorf("%v before %v is %t", a, b, a.Before(b))
			}
		}
	}
}

func TestShortfall(t *testing.T) {
	group := &Group{}
	group.Spec.MinResources = objects.Resources{"cpu": "1500m", "memory": "2Gi", "pods": "1", resources.ReclaimedMilliCPU: "1k", resources.LegacyReclaimedMilliCPU: "1k"}.List()
	want := "cpu 1500m (1 available), " + string(resources.ReclaimedMilliCPU) + " 2k (0 available)"
	if got := Shortfall(group.MinResources(), resources.List{{Resource: "cpu", Value: 1000}, {Resource: "memory", Value: 2 << 30}, {Resource: "pods", Value: 9}}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPhase(t *testing.T) {
	for _, c := range []struct {
		// A letter for each member's phase. T is terminating.
		members    string
		last, want v1alpha1.PodGroupPhase
	}{
		{"", "", "Pending"}, {"P", "", "Pending"}, {"RT", "Running", "Pending"}, {"F", "", "Pending"},
		{"PP", "", "Scheduling"}, {"SP", "", "Scheduling"}, {"FRP", "Failed", "Scheduling"}, {"PP", "Finished", "Scheduling"},
		{"RR", "", "Running"}, {"RSF", "", "Running"},
		{"SS", "", "Finished"}, {"SSR", "", "Finished"}, {"", "Finished", "Finished"}, {"FF", "Finished", "Finished"},
		{"FR", "", "Failed"}, {"FS", "", "Failed"}, {"", "Failed", "Failed"}, {"P", "Failed", "Pending"},
	} {
		var members []*v1.Pod
		for _, letter := range c.members {
			pod := &v1.Pod{}
			pod.Status.Phase = map[rune]v1.PodPhase{'P': v1.PodPending, 'R': v1.PodRunning, 'T': v1.PodRunning, 'S': v1.PodSucceeded, 'F': v1.PodFailed}[letter]
			if letter == 'T' {
				pod.DeletionTimestamp = &metav1.Time{}
			}
			members = append(members, pod)
		}
		got := parse(t, fmt.Sprintf("spec: {minMember: 2}, status: {phase: %q}", c.last)).StatusWith(members, time.Unix(1, 0))
		starts := slices.Contains([]v1alpha1.PodGroupPhase{"Scheduling", "Running"}, c.want)
		if got.Phase != c.want || got.ScheduleStartTime.IsZero() == starts {
			t.Errorf("%q after %q gives %+v, want %s", c.members, c.last, got, c.want)
		}
	}
}

func TestLimitOnMinResources(t *testing.T) {
	var entries string
	for i := range 64 {
		entries += fmt.Sprintf("example.com/r%d: 1, ", i)
	}
	if err := parse(t, "spec: {minResources: {"+entries+"}}").Err; err != nil {
		t.Errorf("at the limit: %v", err)
	}
	const want = "spec.minResources: Too many: 65: must have at most 64 items"
	if err := parse(t, "spec: {minResources: {"+entries+"cpu: 1}}").Err; err == nil || err.Error() != want {
		t.Errorf("past the limit: got %v, want %s", err, want)
	}
}
