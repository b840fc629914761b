package fastpath

import (
	"context"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedulermetrics "k8s.io/kubernetes/pkg/scheduler/metrics"
)

// minParallel is how many nodes make it worth waking other goroutines.
const minParallel = 512

// A cycle is one attempt to place one pod.
type cycle struct {
	*Path
	plugins   *plugins
	framework *cycleFramework
	state     *framework.CycleState
	pod       *v1.Pod
}

// choose returns a node, or that there is none, or why upstream has to decide.
func (c *cycle) choose(ctx context.Context) (result scheduler.ScheduleResult, noFit *framework.FitError, why fallback) {
	if why := c.prepare(ctx); why != "" {
		return result, nil, why
	}
	// As upstream, a pod takes the node that it is nominated to if it fits there, whatever the scores.
	if slot, ok := c.nodes.slots[c.pod.Status.NominatedNodeName]; ok && c.filter(ctx, slot).IsSuccess() {
		return scheduler.ScheduleResult{SuggestedHost: c.nodes.names[slot], EvaluatedNodes: 1, FeasibleNodes: 1}, nil, ""
	}

	began := time.Now()
	current, why := c.currentResults(ctx)
	if why != "" {
		return result, nil, why
	}
	c.observe(schedulermetrics.Filter, began)

	began = time.Now()
	stats := statsOf(current.bySlot)
	if stats.feasible == 0 {
		noFit, why = c.fitError(ctx, current)
		return result, noFit, why
	}
	winner := c.ranking.best(current.bySlot, stats, c.plugins.weights, c.plugins.spreading.of(ctx, c.pod, c.nodes))
	c.observe(schedulermetrics.Score, began)

	if live, _ := c.evaluate(ctx, winner); live != current.bySlot[winner] { // A rejection's result differs too.
		c.nodes.invalidateSlot(winner)
		return result, nil, byChange
	}
	return scheduler.ScheduleResult{SuggestedHost: c.nodes.names[winner], EvaluatedNodes: len(c.nodes.list), FeasibleNodes: stats.feasible}, nil, ""
}

// prepare runs PreFilter and PreScore, and checks that only local plugins are left with a say.
func (c *cycle) prepare(ctx context.Context) fallback {
	switch affinity := c.pod.Spec.Affinity; {
	case len(c.nodes.list) == 0:
		return byNoNodes
	case logsScores(klog.FromContext(ctx)):
		return byLogging
	case c.pod.Spec.NodeName != "":
		return byResize
	case affinity != nil && (affinity.PodAffinity != nil || affinity.PodAntiAffinity != nil):
		return byPodAffinity
	case len(c.pod.Spec.TopologySpreadConstraints) > 0:
		return bySpread
	}

	subset, status, _ := c.framework.RunPreFilterPlugins(ctx, c.state, c.pod)
	if !status.IsSuccess() || !subset.AllNodes() {
		return byPreFilter
	}
	if why := c.plugins.mustSkipFilter.check(c.state.GetSkipFilterPlugins()); why != "" {
		return why
	}

	// None of the known plugins but PodTopologySpread reads the list of nodes.
	if status := c.framework.RunPreScorePlugins(ctx, c.state, withoutDefaultSpreading(c.pod), nil); !status.IsSuccess() {
		return byError
	}
	skipped := c.state.GetSkipScorePlugins()
	if why := c.plugins.mustSkipScore.check(skipped); why != "" {
		return why
	}
	skipped.Insert(scoreZeroIfSkipped...)
	return ""
}

func (c *cycle) filter(ctx context.Context, slot int) *fwk.Status {
	return c.framework.RunFilterPluginsWithNominatedPods(ctx, c.state, c.pod, c.nodes.list[slot])
}

// evaluate filters a node and, if it passes, scores it, with the plugins that the state does not skip.
func (c *cycle) evaluate(ctx context.Context, slot int) (nodeResult, *fwk.Status) {
	if status := c.filter(ctx, slot); !status.IsSuccess() {
		return rejected, status
	}
	raw, status := c.framework.RunRawScorePlugins(ctx, c.state, c.pod, c.nodes.list[slot])
	if !status.IsSuccess() {
		return rejected, fwk.AsStatus(status.AsError())
	}
	return c.plugins.weights.sum(raw), nil
}

// evaluateAll has plugins evaluate many nodes, and passes on the outcomes, perhaps in
// parallel. It returns false if a plugin failed.
func (c *cycle) evaluateAll(ctx context.Context, slots []int, skipped skips, take func(slot int, v nodeResult, status *fwk.Status)) bool {
	if len(slots) == 0 {
		return true
	}
	// Timing each plugin would take longer than running it. The winner's turn is still sampled.
	defer c.state.SetRecordPluginMetrics(c.state.ShouldRecordPluginMetrics())
	defer c.skip(c.skips())
	c.state.SetRecordPluginMetrics(false)
	c.skip(skipped)

	var failed atomic.Bool
	evaluateOne := func(i int) {
		v, status := c.evaluate(ctx, slots[i])
		if !status.IsSuccess() && !status.IsRejected() {
			failed.Store(true)
		}
		take(slots[i], v, status)
	}
	if len(slots) >= minParallel {
		c.framework.Parallelizer().Until(ctx, len(slots), evaluateOne, schedulermetrics.Filter)
	} else {
		for i := range slots {
			evaluateOne(i)
		}
	}
	// The parallelizer leaves work undone when the context ends.
	return !failed.Load() && ctx.Err() == nil
}

// skips are the plugins that the framework leaves out.
type skips struct{ filters, scorers sets.Set[string] }

func (c *cycle) skips() skips {
	return skips{c.state.GetSkipFilterPlugins(), c.state.GetSkipScorePlugins()}
}

func (c *cycle) skip(s skips) {
	c.state.SetSkipFilterPlugins(s.filters)
	c.state.SetSkipScorePlugins(s.scorers)
}

func (s skips) and(plugins sets.Set[string]) skips {
	return skips{s.filters.Union(plugins), s.scorers.Union(plugins)}
}

// observe keeps upstream's histogram of extension points fed.
func (c *cycle) observe(point string, began time.Time) {
	schedulermetrics.FrameworkExtensionPointDuration.WithLabelValues(point, fwk.Success.String(), c.framework.ProfileName()).Observe(schedulermetrics.SinceInSeconds(began))
}
