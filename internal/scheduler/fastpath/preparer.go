package fastpath

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	intree "k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"
)

// A preparer runs a profile's PreFilter and PreScore without the counted plugins', which look at every pod.
// A framework cannot be told to leave those out, so these are others around the same plugins.
type preparer struct {
	// localScorers has the local plugins' PreScore, and liveScorers that of the rest.
	preFilters, localScorers, liveScorers framework.Framework
	// leftOut are the counted plugins that preFilters lacks.
	leftOut []fwk.PreFilterPlugin
}

func newPreparer(ctx context.Context, built framework.Framework, cfg schedulerconfig.KubeSchedulerProfile, instances map[string]fwk.Plugin, local sets.Set[string]) (*preparer, error) {
	p := &preparer{}
	var preFilters, localScorers, liveScorers schedulerconfig.Plugins
	for _, enabled := range built.ListPlugins().PreFilter.Enabled {
		if counted.Has(enabled.Name) {
			p.leftOut = append(p.leftOut, instances[enabled.Name].(fwk.PreFilterPlugin))
		} else {
			preFilters.PreFilter.Enabled = append(preFilters.PreFilter.Enabled, enabled)
		}
	}
	for _, enabled := range built.ListPlugins().PreScore.Enabled {
		if local.Has(enabled.Name) {
			localScorers.PreScore.Enabled = append(localScorers.PreScore.Enabled, enabled)
		} else if !counted.Has(enabled.Name) {
			liveScorers.PreScore.Enabled = append(liveScorers.PreScore.Enabled, enabled)
		}
	}
	var errs [3]error
	p.preFilters, errs[0] = frameworkOf(ctx, built, cfg, preFilters, instances)
	p.localScorers, errs[1] = frameworkOf(ctx, built, cfg, localScorers, instances)
	p.liveScorers, errs[2] = frameworkOf(ctx, built, cfg, liveScorers, instances)
	if p.preFilters == built {
		p.leftOut = nil
	}
	return p, errors.Join(errs[:]...)
}

// frameworkOf returns one that runs only those points. It returns the profile's own if a plugin can be reached no other way.
func frameworkOf(ctx context.Context, built framework.Framework, cfg schedulerconfig.KubeSchedulerProfile, points schedulerconfig.Plugins, instances map[string]fwk.Plugin) (framework.Framework, error) {
	// A framework must have a queue sort and a binder.
	points.QueueSort.Enabled, points.Bind.Enabled = []schedulerconfig.Plugin{{Name: names.PrioritySort}}, []schedulerconfig.Plugin{{Name: names.DefaultBinder}}
	registry, factories := frameworkruntime.Registry{}, intree.NewInTreeRegistry()
	for _, name := range []string{names.PrioritySort, names.DefaultBinder} {
		registry[name] = func(ctx context.Context, args runtime.Object, _ fwk.Handle) (fwk.Plugin, error) {
			return factories[name](ctx, args, built)
		}
	}
	if !provide[fwk.PreFilterPlugin](registry, points.PreFilter, instances) || !provide[fwk.PreScorePlugin](registry, points.PreScore, instances) {
		return built, nil
	}
	cfg.Plugins = &points
	return frameworkruntime.NewFramework(ctx, registry, &cfg, frameworkruntime.WithSnapshotSharedLister(built.SnapshotSharedLister()),
		frameworkruntime.WithMetricsRecorder(metrics.NewMetricsAsyncRecorder(1000, time.Second, ctx.Done())))
}

// provide has the registry return the instances of an extension point's plugins. It returns false if one is missing.
func provide[T fwk.Plugin](registry frameworkruntime.Registry, point schedulerconfig.PluginSet, instances map[string]fwk.Plugin) bool {
	for _, enabled := range point.Enabled {
		plugin, ok := instances[enabled.Name].(T)
		if !ok {
			return false
		}
		registry[enabled.Name] = func(context.Context, runtime.Object, fwk.Handle) (fwk.Plugin, error) { return plugin, nil }
	}
	return true
}

// complete runs the PreFilters that were left out. Those name no nodes.
func (p *preparer) complete(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo, skipped sets.Set[string]) *fwk.Status {
	for _, plugin := range p.leftOut {
		if _, status := plugin.PreFilter(ctx, state, pod, nodes); status.IsSkip() {
			skipped.Insert(plugin.Name())
		} else if !status.IsSuccess() {
			return status.WithPlugin(plugin.Name())
		}
	}
	return nil
}
