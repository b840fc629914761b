package fastpath

import (
	"cmp"
	"context"
	"slices"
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

	// live are the plugins that have a say, and of which nothing is kept.
	live              skips
	skippedByPreScore sets.Set[string]
	byConstraints     *nodeResults
	// grouper is nil until the pod's volumes need it.
	grouper *volumeGrouper
	// failed is set once a scorer has failed.
	failed bool
}

// choose returns a node, or that there is none, or why upstream has to decide.
func (c *cycle) choose(ctx context.Context) (result scheduler.ScheduleResult, noFit *framework.FitError, why fallback) {
	if why := c.prepare(ctx); why != "" {
		return result, nil, why
	}
	rules, err := c.podRules()
	if err != nil {
		return result, nil, byError
	}
	// As upstream, a pod takes the node that it is nominated to if it fits there, whatever the scores.
	if slot, ok := c.nodes.slots[c.pod.Status.NominatedNodeName]; ok {
		if why := cmp.Or(rules.restriction(), c.liveRestriction()); why != "" {
			return result, nil, why
		}
		if c.filter(ctx, slot).IsSuccess() {
			return scheduler.ScheduleResult{SuggestedHost: c.nodes.names[slot], EvaluatedNodes: 1, FeasibleNodes: 1}, nil, ""
		}
	}

	began := time.Now()
	current, why := c.currentResults(ctx)
	if why != "" {
		return result, nil, why
	}
	results, why := c.adjusted(ctx, current.bySlot, rules)
	if why != "" {
		return result, nil, why
	}
	c.observe(schedulermetrics.Filter, began)

	began = time.Now()
	scorers := slices.Concat(rules.scorers(c), c.normalizedScorers(ctx, &c.plugins.constraint, c.byConstraints), c.normalizedScorers(ctx, &c.plugins.resource, current))
	winner, feasible, why := c.best(ctx, results, scorers)
	switch {
	case why != "":
		return result, nil, why
	case feasible == 0:
		noFit, why = c.fitError(ctx, current, rules)
		return result, noFit, why
	}
	c.observe(schedulermetrics.Score, began)

	if live, _ := c.evaluate(ctx, winner); live != current.bySlot[winner] { // A rejection's result differs too.
		c.nodes.invalidateSlot(winner)
		return result, nil, byChange
	}
	return scheduler.ScheduleResult{SuggestedHost: c.nodes.names[winner], EvaluatedNodes: len(c.nodes.list), FeasibleNodes: feasible}, nil, ""
}

// adjusted adds to the kept results what holds for this cycle alone. It leaves them as they are.
func (c *cycle) adjusted(ctx context.Context, kept []nodeResult, rules podRules) ([]nodeResult, fallback) {
	images := c.imageScores(ctx)
	if len(images) == 0 && rules.restriction() == "" && c.liveRestriction() == "" {
		return kept, ""
	}
	c.scratch.results = append(c.scratch.results[:0], kept...)
	for slot, score := range images {
		if score > 0 && kept[slot].feasible() {
			c.scratch.results[slot].plain += int64(score) * c.plugins.weights.images
		}
	}
	return c.scratch.results, rules.filter(c, c.scratch.results)
}

// prepare runs PreFilter and PreScore, and has the state skip all but the local plugins.
func (c *cycle) prepare(ctx context.Context) fallback {
	switch {
	case len(c.nodes.list) == 0:
		return byNoNodes
	case logsScores(klog.FromContext(ctx)):
		return byLogging
	case c.pod.Spec.NodeName != "":
		return byResize
	}

	outcome := c.framework.prepare(ctx, c.state, c.pod)
	if !outcome.status.IsSuccess() || !outcome.subset.AllNodes() {
		return byPreFilter
	}
	if why := c.plugins.mustSkip.check(outcome.skipped); why != "" {
		return why
	}
	// No local plugin reads the list of nodes.
	if status := c.plugins.preparer.localScorers.RunPreScorePlugins(ctx, c.state, c.pod, nil); !status.IsSuccess() {
		return byError
	}
	c.live, c.skippedByPreScore = c.livePlugins(outcome.skipped), c.skips().scorers
	c.skip(c.skips().union(c.plugins.uncached))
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

func noSkips() skips { return skips{sets.New[string](), sets.New[string]()} }

func (s skips) and(plugins sets.Set[string]) skips { return s.union(skips{plugins, plugins}) }

func (s skips) withoutScores(p *plugins) skips {
	return skips{s.filters, p.uncached.scorers.Union(p.local)}
}

func (s skips) union(other skips) skips {
	return skips{s.filters.Union(other.filters), s.scorers.Union(other.scorers)}
}

// observe keeps upstream's histogram of extension points fed.
func (c *cycle) observe(point string, began time.Time) {
	schedulermetrics.FrameworkExtensionPointDuration.WithLabelValues(point, fwk.Success.String(), c.framework.ProfileName()).Observe(schedulermetrics.SinceInSeconds(began))
}
