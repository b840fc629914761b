package explain

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/cli/output"
	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
	"github.com/ebb-scheduler/ebb/internal/cli/whatif"
	"github.com/ebb-scheduler/ebb/internal/preempt/planner"
)

// OfBound explains a pod that has a node already.
func OfBound(pod *v1.Pod) *Explanation {
	return &Explanation{
		Pod: snapshot.NameOf(pod).String(), Profile: pod.Spec.SchedulerName, Priority: corev1helpers.PodPriority(pod),
		Verdict: Bound, Node: pod.Spec.NodeName,
	}
}

// Of schedules a pending pod of the scheduler's snapshot, with the rest of its gang.
func Of(ctx context.Context, w *whatif.Scheduler, pod *v1.Pod) (*Explanation, error) {
	e := OfBound(pod)
	e.Requests = v1.ResourceList{}
	for _, request := range planner.RequestsOf(pod) {
		if request.Resource != v1.ResourcePods {
			e.Requests[request.Resource] = output.Quantity(request.Resource, request.Value)
		}
	}
	if level, err := w.Classifier.Level(pod); err == nil {
		e.Level = string(level)
	}

	var pods []*v1.Pod
	e.Gang, pods = gangOf(w, pod)
	var refusal *fwk.Status
	results, err := w.Place(ctx, pods, func(a *whatif.Attempt) {
		e.Rejections, e.Scores, e.Preemption = rejections(w, a), scores(a.Scores), preemptionOf(a.Plan)
		if refusal = a.Refusal; len(a.Scores) == 0 {
			e.Advice = advise(ctx, w, a, e.Rejections)
		}
	})
	if err != nil {
		return nil, err
	}
	if e.conclude(results); refusal != nil && e.Verdict == DoesNotFit {
		// No node was tried, so what is said of nodes would only bury the cause.
		e.Message, e.Preemption = refusal.Message(), nil
	}
	return e, nil
}

func (e *Explanation) conclude(results []whatif.Result) {
	own := results[0]
	var victims []Victim
	for _, r := range results {
		if e.Gang != nil && (r.Node != "" || r.Stranded) {
			e.Gang.Placeable++
		}
		for _, pod := range r.Victims {
			victims = append(victims, Victim{Pod: snapshot.NameOf(pod).String(), Node: pod.Spec.NodeName, Priority: corev1helpers.PodPriority(pod)})
		}
	}

	e.Node, e.Message = own.Node, own.Reason
	switch {
	case own.Held:
		e.Verdict = Held
	case own.Node == "":
		e.Verdict = DoesNotFit
		if e.Preemption != nil {
			e.Preemption.Victims = nil
		}
		if own.Stranded {
			e.Message = "a node has room for it, but too few of its gang have one"
			if i := slices.IndexFunc(results, func(r whatif.Result) bool { return r.Node == "" && !r.Stranded }); i >= 0 {
				e.Message += "; for " + results[i].Pod.Name + ", " + results[i].Reason
			}
		}
		if own.PostFilter != "" {
			e.Preemption = cmp.Or(e.Preemption, &Preemption{})
			e.Preemption.Message = own.PostFilter
		}
		return
	case len(own.Victims) > 0 || len(victims) > 0 && e.Gang != nil && e.Gang.Bound+e.Gang.Placeable <= e.Gang.Need:
		e.Verdict = Preempts
		e.addVictims(victims)
	case own.Waits:
		e.Verdict = AwaitsVictims
	default:
		e.Verdict = Fits
	}
	e.Advice = ""
}

// addVictims adds those that the plan does not list: upstream's plugin has no plan to ask for.
func (e *Explanation) addVictims(victims []Victim) {
	e.Preemption = cmp.Or(e.Preemption, &Preemption{})
	for _, victim := range victims {
		if !slices.ContainsFunc(e.Preemption.Victims, func(v Victim) bool { return v.Pod == victim.Pod }) {
			e.Preemption.Victims = append(e.Preemption.Victims, victim)
		}
	}
}

func scores(nodes []fwk.NodePluginScores) []Score {
	var all []Score
	for _, node := range nodes {
		score := Score{Node: node.Name, Total: node.TotalScore, Plugins: map[string]int64{}}
		for _, plugin := range node.Scores {
			score.Plugins[plugin.Name] = plugin.Score
		}
		all = append(all, score)
	}
	return all
}
