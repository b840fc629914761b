package fastpath

import (
	"context"
	"fmt"

	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/qos"
)

// scoreLogLevel is the verbosity at which upstream logs each plugin's score of each node.
const scoreLogLevel = 10

type path struct {
	upstream   func(context.Context, framework.Framework, fwk.CycleState, *framework.QueuedPodInfo) (scheduler.ScheduleResult, error)
	classifier qos.Classifier
	// profiles leaves out those that always take upstream's path.
	profiles map[string]*plugins

	journal     *journal
	nominations *nominations
	// reports is nil if no profile reads any.
	reports *cnr.Follower

	nodes     *nodeTable
	allowance allowance
	ranking   ranking
}

// Install puts the fast path in front of a scheduler's own. The profiles are
// those that it was built with. Its informers must not have started.
func Install(ctx context.Context, sched *scheduler.Scheduler, profiles []schedulerconfig.KubeSchedulerProfile, classifier qos.Classifier) error {
	_, err := install(ctx, sched, profiles, classifier)
	return err
}

func install(ctx context.Context, sched *scheduler.Scheduler, profiles []schedulerconfig.KubeSchedulerProfile, classifier qos.Classifier) (*path, error) {
	registerMetrics()
	p := &path{
		upstream:    sched.SchedulePod,
		classifier:  classifier,
		profiles:    map[string]*plugins{},
		journal:     newJournal(sched.Cache),
		nominations: newNominations(sched.SchedulingQueue),
		nodes:       newNodeTable(nil),
		allowance:   newAllowance(),
	}
	for _, config := range profiles {
		built := sched.Profiles[config.SchedulerName]
		built.SetPodNominator(p.nominations)
		initMetrics(config.SchedulerName)

		plugins, err := pluginsOf(built, config)
		if err != nil {
			klog.FromContext(ctx).Info("A profile cannot use the fast path", "profile", config.SchedulerName, "reason", err)
			continue
		}
		p.profiles[config.SchedulerName] = plugins
		if plugins.readReports && p.reports == nil {
			source, err := cnr.For(ctx, built)
			if err != nil {
				return nil, fmt.Errorf("start the fast path: %w", err)
			}
			p.reports = source.Follow()
		}
	}
	sched.Cache, sched.SchedulingQueue, sched.SchedulePod = p.journal, p.nominations, p.schedulePod
	return p, nil
}

func (p *path) schedulePod(ctx context.Context, built framework.Framework, state fwk.CycleState, queued *framework.QueuedPodInfo) (scheduler.ScheduleResult, error) {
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
	p.catchUp(list)

	c := &cycle{path: p, plugins: plugins, framework: &handover{Framework: built, nominated: p.nodes.nominated}, state: state, pod: queued.Pod}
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
func (p *path) catchUp(list []fwk.NodeInfo) {
	touched, lost := p.journal.take()
	var reported []string
	var allReports bool
	if p.reports != nil {
		reported, allReports = p.reports.Take()
	}
	if lost || allReports || !p.nodes.holds(list) {
		p.nodes = newNodeTable(list)
	}
	p.nodes.beginCycle(p.nominations.nodes())
	p.nodes.outdate(touched...)
	p.nodes.outdate(reported...)
}
