package fastpath

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/usage"
)

// A Path is the fast path of one scheduler.
type Path struct {
	upstream   func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)
	classifier qos.Classifier
	// glancers are by profile and plugin.
	glancers map[string]map[string]usage.Glancer
	// profiles leaves out those that always take upstream's path.
	profiles map[string]*plugins

	journal     *journal
	nominations *nominations
	// reports and follower are nil if no profile reads any.
	reports  *cnr.Source
	follower *cnr.Follower

	nodes     *nodeTable
	allowance allowance
	ranking   ranking
}

// New returns the fast path for a scheduler that is yet to be built from the
// registry. It wraps the registry's factories, as a framework does not give its plugins back.
func New(registry frameworkruntime.Registry, classifier qos.Classifier) *Path {
	p := &Path{
		classifier: classifier,
		glancers:   map[string]map[string]usage.Glancer{},
		profiles:   map[string]*plugins{},
		nodes:      newNodeTable(nil),
		allowance:  newAllowance(),
	}
	for name, build := range registry {
		registry[name] = func(ctx context.Context, args runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
			plugin, err := build(ctx, args, handle)
			if glancer, ok := plugin.(usage.Glancer); ok {
				if p.glancers[handle.ProfileName()] == nil {
					p.glancers[handle.ProfileName()] = map[string]usage.Glancer{}
				}
				p.glancers[handle.ProfileName()][name] = glancer
			}
			return plugin, err
		}
	}
	return p
}

// Install puts the fast path in front of the scheduler's own. The profiles are
// those that it was built with. Its informers must not have started.
func (p *Path) Install(ctx context.Context, sched *scheduler.Scheduler, profiles []schedulerconfig.KubeSchedulerProfile) error {
	registerMetrics()
	p.upstream, p.journal, p.nominations = sched.SchedulePod, &journal{Cache: sched.Cache}, &nominations{SchedulingQueue: sched.SchedulingQueue}
	for _, config := range profiles {
		name := config.SchedulerName
		built := sched.Profiles[name]
		built.SetPodNominator(p.nominations)
		initMetrics(name)

		plugins, err := pluginsOf(built, config, p.glancers[name])
		if err != nil {
			klog.FromContext(ctx).Info("A profile cannot use the fast path", "profile", name, "reason", err)
			continue
		}
		p.profiles[name] = plugins
		if plugins.readReports && p.reports == nil {
			if p.reports, err = cnr.For(ctx, built); err != nil {
				return fmt.Errorf("start the fast path: %w", err)
			}
			p.follower = p.reports.Follow()
		}
	}
	sched.Cache, sched.SchedulingQueue, sched.SchedulePod = p.journal, p.nominations, p.schedulePod
	return nil
}

func (p *Path) schedulePod(ctx context.Context, built framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
	// A nominee leaves no room for itself, so its node's verdict holds for this cycle alone.
	p.nominations.note(queued.Pod.UID, "")
	defer p.nominations.note(queued.Pod.UID, "")

	name := built.ProfileName()
	plugins := p.profiles[name]
	if plugins == nil {
		countFallback(name, byProfile)
		return p.upstream(ctx, built, state, queued)
	}
	list, err := built.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return scheduler.ScheduleResult{}, err
	}
	p.catchUp(list, corev1helpers.PodPriority(queued.Pod))

	c := &cycle{Path: p, plugins: plugins, framework: &handover{Framework: built, nodes: p.nodes}, state: state.(*framework.CycleState), pod: queued.Pod}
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

// catchUp outdates what has changed since the last cycle. It runs before any
// plugin picks its view of the reports, so that none is older than what is taken here.
func (p *Path) catchUp(list []fwk.NodeInfo, priority int32) {
	touched := p.journal.take()
	var reported []string
	var allReports bool
	if p.follower != nil {
		reported, allReports = p.follower.Take()
	}
	switch {
	case touched.lost || allReports:
		p.nodes = newNodeTable(list)
	case !p.nodes.holds(list):
		p.nodes = p.nodes.succeededBy(list)
	}
	p.nodes.nominate(p.nominations, p.nominations.take(), priority)
	p.nodes.outdate(touched.changed)
	p.nodes.outdate(reported)
}
