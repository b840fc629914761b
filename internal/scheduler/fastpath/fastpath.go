package fastpath

import (
	"context"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/scheduler/hooks"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// A Path is the fast path of one scheduler.
type Path struct {
	upstream   hooks.SchedulePodFunc
	configs    []schedulerconfig.KubeSchedulerProfile
	classifier qos.Classifier
	// profiles leaves out those that always take upstream's path.
	profiles map[string]*plugins

	cache *hooks.TrackingCache
	queue *hooks.TrackingQueue
	feed  changeFeed
	// reports and summarizer are nil if no profile reads any report.
	reports    *reports.Source
	summarizer *usage.Summarizer

	hasPodGroups bool

	nodes   *nodeTable
	limiter newClassLimiter
	ranking ranking
	scratch scratch
}

// A scratch has slices with an element for each slot, which hold for one cycle. Making them anew would double a cycle's garbage.
type scratch struct {
	results             []nodeResult
	rejections, answers []*fwk.Status
	groupOf, attached   []int
	labelClasses        []uint64
}

// New returns the fast path for a scheduler with these profiles.
func New(profiles []schedulerconfig.KubeSchedulerProfile, classifier qos.Classifier) *Path {
	return &Path{configs: profiles, classifier: classifier, profiles: map[string]*plugins{}, nodes: newNodeTable(nil), limiter: newLimiter()}
}

// Attach is a hooks.FastPath.
func (p *Path) Attach(ctx context.Context, sched *scheduler.Scheduler, cache *hooks.TrackingCache, queue *hooks.TrackingQueue) (hooks.SchedulePodFunc, error) {
	registerMetrics()
	p.hasPodGroups = utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload)
	p.upstream, p.cache, p.queue = sched.SchedulePod, cache, queue
	for _, config := range p.configs {
		name := config.SchedulerName
		built := sched.Profiles[name]
		initMetrics(name)
		plugins, err := pluginsOf(ctx, built, config)
		if err != nil {
			klog.FromContext(ctx).Info("A profile cannot use the fast path", "profile", name, "reason", err)
			continue
		}
		p.profiles[name] = plugins
		if plugins.readReports && p.reports == nil {
			if p.reports, err = state.For(built).Reports(ctx); err != nil {
				return nil, err
			}
			p.feed.reports, p.summarizer = p.reports.TrackChanges(), state.For(built).Summarizer(p.classifier)
		}
		for _, subscribe := range plugins.subscribers {
			subscribe(p.feed.changed)
		}
	}
	return p.schedulePod, nil
}

func (p *Path) schedulePod(ctx context.Context, built framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
	// A nominee leaves no room for itself, so its node's result holds for this cycle alone.
	p.queue.MarkDirty(queued.Pod.UID, "")
	defer p.queue.MarkDirty(queued.Pod.UID, "")

	name := built.ProfileName()
	plugins := p.profiles[name]
	if plugins == nil {
		countFallback(name, byProfile)
		return p.upstream(ctx, built, state, queued)
	}
	if state.IsPodGroupSchedulingCycle() { // Its snapshot has the members before this one, of which the cache knows nothing.
		countFallback(name, byPodGroup)
		return p.upstream(ctx, built, state, queued)
	}
	list, err := built.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return scheduler.ScheduleResult{}, err
	}
	p.applyChanges(list, corev1helpers.PodPriority(queued.Pod))

	c := &cycle{Path: p, plugins: plugins, framework: &cycleFramework{Framework: built, nodes: p.nodes, preparer: plugins.preparer}, state: state.(*framework.CycleState), pod: queued.Pod}
	result, noFit, why := c.choose(ctx)
	if why != "" {
		countFallback(name, why)
		klog.FromContext(ctx).V(4).Info("Taking upstream's path", "reason", why)
		return p.upstream(ctx, c.framework, state, queued)
	}
	countHit(name)
	if noFit != nil {
		return result, noFit
	}
	return result, nil
}

// applyChanges invalidates what has changed since the last cycle. It runs before any
// plugin picks its view of the reports, so that none is older than what is taken here.
func (p *Path) applyChanges(list []fwk.NodeInfo, priority int32) {
	touched := p.cache.Take()
	reported, allReports := p.feed.take()
	var unread []string
	switch {
	case touched.Overflowed || allReports || p.nodes.outgrownBy(list):
		p.nodes = newNodeTable(list)
	case !p.nodes.holds(list):
		unread = p.nodes.follow(list)
	case p.hasPodGroups: // The queue moves their members in calls that are not tracked.
		unread = p.nodes.forgetNominees()
	}
	nominations := p.queue.Take()
	for _, node := range unread {
		nominations.Items = append(nominations.Items, hooks.NominationChange{Node: node})
	}
	p.nodes.nominate(p.queue, nominations, priority)
	p.nodes.invalidate(touched.Items)
	p.nodes.invalidate(reported)
}
