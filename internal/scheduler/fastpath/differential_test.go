package fastpath

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-base/metrics/testutil"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

var seeds = flag.Uint64("seeds", 40, "how many random clusters the differential test runs")

const podsPerSeed = 400

// A witness records what upstream's path finds.
type witness struct {
	framework.Framework
	mu                 sync.Mutex
	feasible, refusers sets.Set[string]
	totals             map[string]int64
}

func (w *witness) RunFilterPluginsWithNominatedPods(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	status := w.Framework.RunFilterPluginsWithNominatedPods(ctx, state, pod, node)
	w.mu.Lock()
	defer w.mu.Unlock()
	if status.IsSuccess() {
		w.feasible.Insert(node.Node().Name)
	} else {
		w.refusers.Insert(status.Plugin())
	}
	return status
}

func (w *witness) RunScorePlugins(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) ([]fwk.NodePluginScores, *fwk.Status) {
	scores, status := w.Framework.RunScorePlugins(ctx, state, pod, nodes)
	for _, node := range scores {
		w.totals[node.Name] = node.TotalScore
	}
	return scores, status
}

// tally counts what a run has covered.
type tally struct {
	placed, constrained, affine, volumes, unfit, fellBack int
	// refusers are the plugins that have refused a node to a pod on the fast path.
	refusers sets.Set[string]
}

// compare sends the pod down both paths, and returns the fast one's node or how they differ.
func (r *rig) compare(pod *v1.Pod, covered *tally) (node string, difference error) {
	fallbacks := countOf(pod, byChange) + countOf(pod, byError)
	got, gotErr := r.schedule(pod)
	if countOf(pod, byChange)+countOf(pod, byError) > fallbacks {
		return "", errors.New("a kept verdict differs from the live one")
	}
	stock := &witness{Framework: r.Profiles[pod.Spec.SchedulerName], feasible: sets.New[string](), refusers: sets.New[string](), totals: map[string]int64{}}
	want, wantErr := r.upstream(r.ctx, stock, framework.NewCycleState(), queued(pod))
	if !r.fellBack {
		covered.refusers = covered.refusers.Union(stock.refusers)
	}

	switch {
	case gotErr != nil || wantErr != nil:
		if !r.fellBack {
			covered.unfit++
		}
		return "", errors.Join(differenceOf("refusal", r.refusalOf(pod, wantErr), r.refusalOf(pod, gotErr)), r.compareState(pod, wantErr))
	case !stock.feasible.Has(got.SuggestedHost):
		return "", fmt.Errorf("the winner %s is not feasible", got.SuggestedHost)
	case len(stock.totals) > 0 && stock.totals[got.SuggestedHost] != slices.Max(slices.Collect(maps.Values(stock.totals))):
		return "", fmt.Errorf("the winner %s has not the top total of %v", got.SuggestedHost, stock.totals)
	case got.SuggestedHost == pod.Status.NominatedNodeName:
		return got.SuggestedHost, differenceOf("result", want, got)
	case r.fellBack:
		covered.fellBack++
		return "", nil // Upstream breaks ties by chance, which would make a seed's story differ from run to run.
	}
	covered.placed++
	if len(pod.Spec.TopologySpreadConstraints) > 0 {
		covered.constrained++
	}
	if affinity := pod.Spec.Affinity; affinity != nil && (affinity.PodAffinity != nil || affinity.PodAntiAffinity != nil) {
		covered.affine++
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		covered.volumes++
	}
	return got.SuggestedHost, r.compareRanking(pod, got, stock)
}

// compareState wants a refused pod's filters to answer a PostFilter plugin as they answered upstream.
func (r *rig) compareState(pod *v1.Pod, upstream error) error {
	noFit, ok := upstream.(*framework.FitError) //nolint:errorlint // As upstream asks.
	if !ok || r.fellBack {
		return nil
	}
	built := r.Profiles[pod.Spec.SchedulerName]
	if !r.hasDefaultPreemption(pod) {
		if err := usage.FinishPreFilter(r.state); err != nil {
			return err
		}
	}
	for _, node := range r.path.nodes.list {
		got, want := built.RunFilterPluginsWithNominatedPods(r.ctx, r.state.Clone(), pod, node), noFit.Diagnosis.NodeToStatus.Get(node.Node().Name)
		if got == nil || !sameRejection(got, want) {
			return fmt.Errorf("with the cycle's state, %s says %v, want %v", node.Node().Name, got, want)
		}
	}
	return nil
}

func (r *rig) hasDefaultPreemption(pod *v1.Pod) bool {
	return slices.ContainsFunc(r.Profiles[pod.Spec.SchedulerName].ListPlugins().PostFilter.Enabled, func(p schedulerconfig.Plugin) bool { return p.Name == names.DefaultPreemption })
}

// compareRanking wants more than the same winner: each node as far behind it as upstream has it.
func (r *rig) compareRanking(pod *v1.Pod, got scheduler.ScheduleResult, stock *witness) error {
	nodes, totals := r.path.nodes, r.path.ranking.totals
	if len(totals) == 0 {
		for _, result := range r.path.ranking.results {
			totals = append(totals, result.plain)
		}
		// Live filters are asked only until a node passes.
		if len(pod.Spec.Volumes) > 0 || stock.refusers.HasAny("Fickle", profile.Capacity) {
			for slot, name := range nodes.names {
				if !stock.feasible.Has(name) {
					totals[slot] = -1
				}
			}
			got.FeasibleNodes = len(stock.feasible)
		}
	}
	gotGaps, wantGaps := map[string]int64{}, map[string]int64{}
	for slot, total := range totals {
		if total >= 0 {
			gotGaps[nodes.names[slot]] = slices.Max(totals) - total
		}
	}
	for node := range stock.feasible {
		wantGaps[node] = stock.totals[got.SuggestedHost] - stock.totals[node]
	}
	return errors.Join(differenceOf("feasible nodes, by their gap to the winner", wantGaps, gotGaps),
		differenceOf("number of feasible nodes", len(stock.feasible), got.FeasibleNodes))
}

// A refusal is all that users, preemption and the queue learn of a pod that fits nowhere.
type refusal struct {
	Message string
	Plugins []string
	ByNode  map[string]string
	// Listed and Absent are left out where only ebb's own plugins could see them.
	Listed int
	Absent string
}

func (r *rig) refusalOf(pod *v1.Pod, err error) refusal {
	noFit, ok := err.(*framework.FitError) //nolint:errorlint // As upstream asks.
	if !ok {
		return refusal{Message: fmt.Sprint(err)}
	}
	describe := func(status *fwk.Status) string {
		return fmt.Sprint(status.Code(), status.Plugin(), slices.Sorted(slices.Values(status.Reasons())))
	}
	statuses := noFit.Diagnosis.NodeToStatus
	got := refusal{Message: err.Error(), Plugins: sets.List(noFit.Diagnosis.UnschedulablePlugins), ByNode: map[string]string{}}
	for _, node := range r.path.nodes.names {
		got.ByNode[node] = describe(statuses.Get(node))
	}
	if r.hasDefaultPreemption(pod) {
		got.Listed, got.Absent = statuses.Len(), describe(statuses.AbsentNodesStatus())
	}
	return got
}

func differenceOf[T any](what string, want, got T) error {
	if reflect.DeepEqual(want, got) { // It is many times quicker than cmp.
		return nil
	}
	return fmt.Errorf("%s (-upstream +fast):\n%s", what, gocmp.Diff(want, got))
}

func countOf(pod *v1.Pod, why fallback) float64 {
	count, _ := testutil.GetCounterMetricValue(fallbacksTotal.WithLabelValues(pod.Spec.SchedulerName, string(why))) // A counter is always readable.
	return count
}

// run schedules pods while things happen, up to the first difference.
func (w *world) run(covered *tally) error {
	for range podsPerSeed {
		for range w.IntN(4) {
			event := oneOf(w.dice, worldEvents...)
			w.happen(event.name, event.happen)
		}
		if w.oneIn(8) {
			w.priority = w.Int32N(3)
		}
		pod := w.newPod()
		pod.Spec.Priority = new(w.priority)
		if len(w.nominated) > 0 && w.oneIn(10) {
			pod = oneOf(w.dice, w.nominated...).DeepCopy()
			pod.Status.NominatedNodeName = cmp.Or(pod.Status.NominatedNodeName, w.someNode())
		}
		if w.hidden == priorityEvent {
			w.path.nodes.nominees.priority = *pod.Spec.Priority
		}
		node, err := w.compare(pod, covered)
		if err != nil {
			return fmt.Errorf("%s in the profile %s: %w", pod.Name, pod.Spec.SchedulerName, err)
		}
		if node != "" && pod.Status.NominatedNodeName == "" && w.oneIn(2) && len(w.assumed)+len(w.bound) < 3*len(w.nodes) {
			w.happen(assumeEvent, func(w *world) { w.assume(pod, node) })
		}
	}
	return nil
}

func TestDecidesAsUpstreamWithEveryNodeScored(t *testing.T) {
	config := testConfig(t)
	var covered tally
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			if err := newWorld(t, config, seed, "").run(&covered); err != nil {
				t.Fatal(err)
			}
		})
	}
	t.Logf("%+v", covered)
	if !covered.refusers.HasAll(profile.Capacity, profile.LoadAware, profile.TopologyMatch, "Fickle") {
		t.Errorf("only %v have refused a node", sets.List(covered.refusers))
	}
	if total := covered.placed + covered.unfit + covered.fellBack; covered.placed < total/3 || min(covered.constrained, covered.affine, covered.volumes) < total/50 || covered.unfit < total/20 || covered.fellBack < total/100 {
		t.Errorf("the clusters are too one-sided to show much: %+v", covered)
	}
}

// The differential test is only worth what it can notice.
func TestEachMissedChangeIsNoticed(t *testing.T) {
	config := testConfig(t)
	hidden := []string{assumeEvent, priorityEvent}
	for _, event := range worldEvents {
		if event.invalidates {
			hidden = append(hidden, event.name)
		}
	}
	for _, name := range hidden {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(60) {
				if newWorld(t, config, seed, name).run(&tally{}) != nil {
					return
				}
			}
			t.Error("the fast path was not told, and no difference showed")
		})
	}
}
