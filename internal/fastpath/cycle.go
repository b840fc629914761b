package fastpath

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedulermetrics "k8s.io/kubernetes/pkg/scheduler/metrics"
)

// A cycle is one attempt to place one pod.
type cycle struct {
	*path
	plugins   *plugins
	framework *handover
	state     fwk.CycleState
	pod       *v1.Pod
}

// choose returns a node, or that there is none, or why upstream has to decide.
func (c *cycle) choose(ctx context.Context) (result scheduler.ScheduleResult, noFit *framework.FitError, why fallback) {
	if why := c.prepare(ctx); why != "" {
		return result, nil, why
	}
	began := time.Now()
	kept, why := c.currentVerdicts(ctx)
	if why != "" {
		return result, nil, why
	}
	c.observe(schedulermetrics.Filter, began)

	feasible := c.ranking.collect(kept)
	if len(feasible) == 0 {
		noFit, why = c.explain(ctx, kept)
		return result, noFit, why
	}

	began = time.Now()
	winner := c.ranking.best(kept, c.plugins.weights, c.plugins.spreading.score(ctx, c.pod, c.nodes, feasible))
	c.observe(schedulermetrics.Score, began)

	node := c.nodes.list[winner]
	if scores, status := c.judge(ctx, node); !status.IsSuccess() || scores != kept.scores[winner] {
		c.nodes.outdateNextCycle(winner)
		return result, nil, byChange
	}
	return scheduler.ScheduleResult{SuggestedHost: node.Node().Name, EvaluatedNodes: len(c.nodes.list), FeasibleNodes: len(feasible)}, nil, ""
}

// prepare runs PreFilter and PreScore, and checks that only local plugins are left with a say.
func (c *cycle) prepare(ctx context.Context) fallback {
	switch affinity := c.pod.Spec.Affinity; {
	case len(c.nodes.list) == 0:
		return byNoNodes
	case klog.FromContext(ctx).V(scoreLogLevel).Enabled():
		return byLogging
	case c.pod.Status.NominatedNodeName != "":
		return byNomination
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

// currentVerdicts returns what every node says to the pod's shape.
func (c *cycle) currentVerdicts(ctx context.Context) (*verdicts, fallback) {
	if requestsDeviceClass(c.framework, c.pod) {
		return nil, byDevices
	}
	shape, err := shapeOf(c.pod, c.classifier)
	if err != nil {
		return nil, byError
	}
	kept := c.nodes.verdictsOn(shape, c.allowance)
	if kept == nil {
		return nil, byNewShape
	}

	// Timing each plugin would take longer than running it. The winner's turn is still sampled.
	state := c.state.(*framework.CycleState)
	defer state.SetRecordPluginMetrics(state.ShouldRecordPluginMetrics())
	state.SetRecordPluginMetrics(false)

	sound := kept.refresh(ctx, c.nodes, c.framework.Parallelizer(), c.judge)
	// A DeviceClass may have appeared meanwhile.
	if !sound || requestsDeviceClass(c.framework, c.pod) {
		c.nodes.forget(shape)
		return nil, byError
	}
	return kept, ""
}

// judge filters a node and, if it passes, scores it.
func (c *cycle) judge(ctx context.Context, node fwk.NodeInfo) (scores, *fwk.Status) {
	if status := c.framework.RunFilterPluginsWithNominatedPods(ctx, c.state, c.pod, node); !status.IsSuccess() {
		return scores{}, status
	}
	raw, status := c.framework.RunRawScorePlugins(ctx, c.state, c.pod, node)
	if !status.IsSuccess() {
		return scores{}, fwk.AsStatus(status.AsError())
	}
	return c.plugins.weights.sum(raw), nil
}

// explain returns the error that upstream gives for a pod that fits nowhere.
func (c *cycle) explain(ctx context.Context, kept *verdicts) (*framework.FitError, fallback) {
	statuses := make(map[string]*fwk.Status, len(kept.rejections))
	diagnosis := framework.Diagnosis{NodeToStatus: framework.NewNodeToStatus(statuses, fwk.NewStatus(fwk.UnschedulableAndUnresolvable))}
	heard := sets.New[string]()
	var last *fwk.Status
	for slot, status := range kept.rejections {
		statuses[c.nodes.names[slot]] = status
		if status == last {
			continue
		}
		last = status
		diagnosis.AddPluginStatus(status)
		if heard.Has(status.Plugin()) {
			continue
		}
		heard.Insert(status.Plugin())
		if _, live := c.judge(ctx, c.nodes.list[slot]); !sameRejection(live, status) {
			c.nodes.outdateNextCycle(slot)
			return nil, byChange
		}
	}
	// The plugins asked to hear of changes only just now. One that came between would be lost.
	if c.reports != nil && c.reports.Behind() {
		return nil, byChange
	}
	return &framework.FitError{Pod: c.pod, NumAllNodes: len(statuses), Diagnosis: diagnosis}, ""
}

// observe keeps upstream's histogram of extension points fed.
func (c *cycle) observe(point string, began time.Time) {
	schedulermetrics.FrameworkExtensionPointDuration.WithLabelValues(point, fwk.Success.String(), c.framework.ProfileName()).Observe(schedulermetrics.SinceInSeconds(began))
}
