package fastpath

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// plugins is what the fast path knows of one profile.
type plugins struct {
	preparer *preparer
	// filters are all of them, in order.
	filters  []schedulerconfig.Plugin
	weights  weights
	mustSkip skippers
	// ownPostFilters is true if every PostFilter plugin is a usage.PreFilterFinisher, which only ebb's are.
	ownPostFilters bool

	// The local plugins have declared what they depend on, and their results are kept.
	constraint, resource tier
	local                sets.Set[string]
	readReports          bool
	subscribers          []func(changed func(node string))
	// fit is nil if NodeResourcesFit does not filter.
	fit *schedulerconfig.NodeResourcesFitArgs

	// uncached are left out when a node's result is worked out. Of them, live are asked in each cycle.
	uncached, live skips
	imageLocality  fwk.ScorePlugin
	spreading      *spreading
	affinities     *affinities
	volumes        *volumes
}

// A tier is the local plugins that read a pod's requests, or those that do not.
type tier struct {
	names   sets.Set[string]
	plugins []localPlugin
}

type localPlugin struct {
	name string
	// filter and scorer are nil where the profile does not run the plugin.
	filter fwk.FilterPlugin
	scorer fwk.ScorePlugin
	weight int64
	// normalized is true if its raw scores are kept apart, for its NormalizeScore.
	normalized bool
	// summaries and readPod may be nil.
	summaries usage.SummaryReader
	readPod   func(*v1.Pod) string
}

// pluginsOf returns an error if none of the profile's pods can take the fast path.
func pluginsOf(ctx context.Context, built framework.Framework, cfg schedulerconfig.KubeSchedulerProfile) (*plugins, error) {
	if len(built.Extenders()) > 0 {
		return nil, errors.New("extenders may decide by anything")
	}
	if utilfeature.DefaultFeatureGate.Enabled(features.InterPodAffinityHostnameFastPath) {
		return nil, errors.New("the feature gate InterPodAffinityHostnameFastPath changes what InterPodAffinity decides")
	}

	points, enabled, factory := built.ListPlugins(), state.For(built).Enabled(), built.SharedInformerFactory()
	p := &plugins{
		filters: points.Filter.Enabled, weights: weightsOf(points.Score.Enabled), uncached: noSkips(), live: noSkips(),
		constraint: tier{names: sets.New[string]()}, resource: tier{names: sets.New[string]()}, local: sets.New[string](),
		spreading:  spreadingOf(config.ArgsIn[schedulerconfig.PodTopologySpreadArgs](cfg), enabled, factory),
		affinities: affinitiesOf(config.ArgsIn[schedulerconfig.InterPodAffinityArgs](cfg), enabled, factory),
		volumes:    volumesOf(enabled, factory),
	}
	instances, err := instancesOf(ctx, built, cfg)
	if err != nil {
		return nil, err
	}
	for _, name := range sets.List(sets.KeySet(instances)) {
		p.declare(instances[name], enabled)
	}
	p.classify(points.Filter.Enabled, p.uncached.filters, p.live.filters)
	p.uncached.filters = p.uncached.filters.Union(counted) // Even one whose Filter is off has an AddPod, which needs its PreFilter.
	p.classify(slices.Concat(points.PreScore.Enabled, points.Score.Enabled), p.uncached.scorers, p.live.scorers)
	p.ownPostFilters = !slices.ContainsFunc(points.PostFilter.Enabled, func(plugin schedulerconfig.Plugin) bool {
		_, finishes := state.Plugin[usage.PreFilterFinisher](state.For(built), plugin.Name)
		return !finishes && !slices.Contains(p.mustSkip, plugin.Name)
	})
	p.imageLocality, _ = instances[names.ImageLocality].(fwk.ScorePlugin)
	if enabled.Runs(names.NodeResourcesFit, profile.Filter) {
		p.fit = config.ArgsIn[schedulerconfig.NodeResourcesFitArgs](cfg)
	}
	p.preparer, err = newPreparer(ctx, built, cfg, instances, p.local)
	return p, err
}

// declare makes the plugin a local one, if its dependencies are known.
func (p *plugins) declare(plugin fwk.Plugin, enabled profile.Plugins) {
	name := plugin.Name()
	dependencies, known := inTreeDependencies[name]
	if declarer, ok := plugin.(usage.Declarer); ok {
		dependencies = declarer.Dependencies()
	} else if !known {
		return
	}

	local := localPlugin{name: name, weight: p.weights.of(name), readPod: dependencies.Pod}
	local.summaries, _ = plugin.(usage.SummaryReader)
	if enabled.Runs(name, profile.Filter) && name != names.NodeResourcesFit { // fit.go stands in for that.
		local.filter, _ = plugin.(fwk.FilterPlugin)
	}
	if scorer, ok := plugin.(fwk.ScorePlugin); ok && local.weight > 0 {
		if local.scorer, local.normalized = scorer, scorer.ScoreExtensions() != nil; local.normalized {
			p.uncached.scorers.Insert(name)
		}
	}
	t := &p.constraint
	if dependencies.Requests {
		t = &p.resource
	}
	t.names.Insert(name)
	t.plugins = append(t.plugins, local)
	p.local.Insert(name)
	p.readReports = p.readReports || dependencies.Reports || local.summaries != nil
	if dependencies.Subscribe != nil {
		p.subscribers = append(p.subscribers, dependencies.Subscribe)
	}
}

func (p *plugins) classify(enabled []schedulerconfig.Plugin, uncached, live sets.Set[string]) {
	for _, plugin := range enabled {
		switch name := plugin.Name; {
		case p.local.Has(name):
			continue
		case unlessSkipped[name] != "":
			p.mustSkip = append(p.mustSkip, name)
		case !counted.Has(name) && name != names.ImageLocality:
			live.Insert(name)
		}
		uncached.Insert(plugin.Name)
	}
}
