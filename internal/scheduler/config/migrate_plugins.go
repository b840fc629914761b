package config

import (
	"slices"
	"strings"

	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
)

// role is a plugin and the points at which it does its job.
type role struct {
	plugin string
	points []profile.Point
}

var volumeLimits = role{names.NodeVolumeLimits, []profile.Point{profile.Filter}}

// successors holds, for each plugin that upstream has removed, the one that took over.
var successors = map[string]role{
	"AzureDiskLimits": volumeLimits,
	"CinderLimits":    volumeLimits,
	"EBSLimits":       volumeLimits,
	"GCEPDLimits":     volumeLimits,
	"SelectorSpread":  {names.PodTopologySpread, []profile.Point{profile.PreScore, profile.Score}},
}

// IsRetired reports whether upstream has removed the plugin and Config replaces it.
func IsRetired(plugin string) bool {
	_, retired := successors[plugin]
	return retired
}

// retiredPlugins warns once for each removed plugin, however often it is named.
func (p profileMigration) retiredPlugins() {
	warned := map[string]bool{}
	for _, set := range p.plugins {
		for i, plugin := range set.Enabled {
			successor, retired := successors[plugin.Name]
			if !retired || warned[plugin.Name] {
				continue
			}
			warned[plugin.Name] = true
			advice := "remove it: " + successor.plugin + " does its job"
			switch points := p.restore(successor); {
			case !p.plays(successor):
				advice = "nothing does its job now; stop disabling " + successor.plugin + ", which took it over"
			case points != "":
				advice = "enable " + successor.plugin + " under " + points + " instead"
			}
			p.warn(p.pointPath(set.Point).Child("enabled").Index(i), "%s no longer exists; %s", plugin.Name, advice)
		}
		set.Enabled = slices.DeleteFunc(set.Enabled, func(plugin configv1.Plugin) bool { return IsRetired(plugin.Name) })
	}

	for i, config := range p.profile.PluginConfig {
		if successor, retired := successors[config.Name]; retired && !warned[config.Name] {
			p.warn(p.path.Child("pluginConfig").Index(i), "%s no longer exists; remove it: %s does its job", config.Name, successor.plugin)
		}
	}
	p.profile.PluginConfig = slices.DeleteFunc(p.profile.PluginConfig, func(c configv1.PluginConfig) bool { return IsRetired(c.Name) })
}

// newer are the default plugins that v1beta3's authors could not know of. Pods
// rely on them to keep gates, device claims and feature needs from being ignored.
var newer = []role{
	{names.SchedulingGates, []profile.Point{profile.PreEnqueue}},
	{names.DynamicResources, []profile.Point{profile.PreEnqueue, profile.PreFilter, profile.Filter, profile.PostFilter, profile.Reserve, profile.PreBind}},
	{names.NodeDeclaredFeatures, []profile.Point{profile.PreFilter, profile.Filter}},
}

// newerPlugins undoes what a "*" written before they existed does to them.
func (p profileMigration) newerPlugins() {
	for _, role := range newer {
		multiPoint := p.plugins.At(profile.MultiPoint)
		if !profile.IsDefault(role.plugin) || multiPoint.Disables(role.plugin) {
			continue
		}
		var points []string
		if !p.plugins.Runs(role.plugin, profile.MultiPoint) {
			multiPoint.Enable(role.plugin)
			points = append(points, string(profile.MultiPoint))
		}
		if restored := p.restore(role); restored != "" {
			points = append(points, restored)
		}
		if len(points) > 0 {
			p.warn(p.path.Child("plugins"), "disabling '*' also turns off the newer default plugin %s, so it was turned back on; enable it under %s, or disable it by name under multiPoint",
				role.plugin, strings.Join(points, ", "))
		}
	}
}

// plays reports whether the plugin runs at every point of its role.
func (p profileMigration) plays(r role) bool {
	return !slices.ContainsFunc(r.points, func(point profile.Point) bool { return !p.plugins.Runs(r.plugin, point) })
}

// restore enables the plugin wherever it is off without having been disabled by
// name, and lists those points.
func (p profileMigration) restore(r role) string {
	if p.plugins.At(profile.MultiPoint).Disables(r.plugin) {
		return ""
	}
	var restored []string
	for _, point := range r.points {
		if set := p.plugins.At(point); !p.plugins.Runs(r.plugin, point) && !set.Disables(r.plugin) {
			set.Enable(r.plugin)
			restored = append(restored, string(point))
		}
	}
	return strings.Join(restored, ", ")
}

// preparations lists the upstream plugins that fail every pod at one of their
// points unless they also run at an earlier one.
var preparations = []struct {
	role
	needs profile.Point
}{
	{role{names.DynamicResources, []profile.Point{profile.Filter, profile.Score, profile.Reserve, profile.PreBind}}, profile.PreFilter},
	{role{names.InterPodAffinity, []profile.Point{profile.Filter}}, profile.PreFilter},
	{role{names.NodeDeclaredFeatures, []profile.Point{profile.Filter}}, profile.PreFilter},
	{role{names.NodePorts, []profile.Point{profile.Filter}}, profile.PreFilter},
	{role{names.NodeResourcesFit, []profile.Point{profile.Filter}}, profile.PreFilter},
	{role{names.PodTopologySpread, []profile.Point{profile.Filter}}, profile.PreFilter},
	{role{names.VolumeBinding, []profile.Point{profile.Filter, profile.Score, profile.Reserve, profile.PreBind}}, profile.PreFilter},
	{role{names.VolumeRestrictions, []profile.Point{profile.Filter}}, profile.PreFilter},
	{role{names.InterPodAffinity, []profile.Point{profile.Score}}, profile.PreScore},
	{role{names.PodTopologySpread, []profile.Point{profile.Score}}, profile.PreScore},
	{role{names.TaintToleration, []profile.Point{profile.Score}}, profile.PreScore},
}

// missingPreparation repairs a profile, of either version, that could place no pod.
func (p profileMigration) missingPreparation() {
	for _, prep := range preparations {
		i := slices.IndexFunc(prep.points, func(point profile.Point) bool { return p.plugins.Runs(prep.plugin, point) })
		if i >= 0 && !p.plugins.Runs(prep.plugin, prep.needs) {
			p.plugins.At(prep.needs).Enable(prep.plugin)
			p.warn(p.pointPath(prep.needs), "%s runs at %s and would fail every pod without its %s, so that was turned on; enable it here, or disable it under multiPoint",
				prep.plugin, prep.points[i], prep.needs)
		}
	}
}
