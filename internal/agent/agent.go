// Package agent assembles ebb-agent, which lends a node's idle capacity and takes it back.
//
// Its packages each do one of three things:
//
//   - measure: host, meter, kubelet, apiview
//   - decide, from values and a time: sample, capacity, zones, eviction, builtin
//   - act: publish, limits, evictor, remote
package agent

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/agent/apiview"
	"github.com/ebb-scheduler/ebb/internal/agent/builtin"
	"github.com/ebb-scheduler/ebb/internal/agent/capacity"
	"github.com/ebb-scheduler/ebb/internal/agent/evictor"
	"github.com/ebb-scheduler/ebb/internal/agent/faultlog"
	"github.com/ebb-scheduler/ebb/internal/agent/host"
	"github.com/ebb-scheduler/ebb/internal/agent/kubelet"
	"github.com/ebb-scheduler/ebb/internal/agent/meter"
	"github.com/ebb-scheduler/ebb/internal/agent/metrics"
	"github.com/ebb-scheduler/ebb/internal/agent/publish"
	"github.com/ebb-scheduler/ebb/internal/agent/remote"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/agent/zones"
	"github.com/ebb-scheduler/ebb/internal/offer"
)

// Agent is one node's agent. Its steps (Survey, RefreshSPDs, Sample, Publish
// and Evict) may run side by side, but none beside itself. Run repeats them.
type Agent struct {
	options   *Options
	clock     clock.WithTicker
	started   time.Time
	describer sample.Describer
	clients   *clients
	events    record.EventBroadcaster
	metrics   *metrics.Metrics
	faults    faultlog.Log

	view     *apiview.Watch
	spds     *apiview.SPDs
	cnr      *publish.CNR
	registry *remote.Registry

	// Survey's.
	sysfs  host.Sysfs
	layout atomic.Pointer[layout]

	// Sample's.
	meter     meter.Meter
	series    sample.Series
	estimator capacity.Estimator
	gate      capacity.Gate
	progress  atomic.Pointer[progress]

	offer   *publish.Offer
	evictor *evictor.Manager
}

// layout is what the last survey found.
type layout struct {
	// numa is empty if sysfs cannot be read.
	numa []zones.NUMANode
	// assigned is the kubelet's last answer, or nil.
	assigned *zones.Assignments
	config   kubelet.Config
	// known is set if the zones follow from the above.
	known bool
}

// progress is the last complete sample, its terms, and why there is no later one.
type progress struct {
	sample *sample.Sample
	terms  offer.Terms
	err    error
}

// New returns an agent that has yet to contact anything.
func New(logger klog.Logger, options *Options, clk clock.WithTicker) (*Agent, error) {
	classifier, err := options.qos.Classifier(logger)
	if err := errors.Join(err, options.validate()); err != nil {
		return nil, err
	}
	a := &Agent{options: options, clock: clk, started: clk.Now(), describer: sample.Describer{Classifier: classifier}}
	if a.metrics, err = metrics.New(options.eviction.MetricLabels, a.sampleAgeSeconds); err != nil {
		return nil, fmt.Errorf("--eviction-pod-metric-labels: %w", err)
	}
	if a.clients, err = connect(options.kubeconfig); err != nil {
		return nil, err
	}
	a.view = apiview.NewWatch(a.clients.core, options.nodeName)
	a.spds = apiview.NewSPDs(a.clients.dynamic)
	a.cnr = publish.NewCNR(a.clients.dynamic, options.nodeName)
	a.offer = publish.NewOffer(a.cnr, options.pace, options.heartbeatPeriod, a.started)

	// A node must be drained to change its cgroup root, so once is enough. Survey logs any error.
	config, _ := kubelet.ReadConfig(options.kubeletConfig)
	a.sysfs.Root = options.sysRoot
	a.layout.Store(&layout{config: config})
	a.meter = meter.Meter{
		Proc:    host.Proc{Root: options.procRoot},
		Sysfs:   host.Sysfs{Root: options.sysRoot},
		Cgroups: &host.Cgroups{Root: options.cgroupRoot, KubeletRoot: config.CgroupRoot},
		Detail:  options.builtin.Detail,
	}
	a.series.Period = options.samplePeriod
	a.estimator.Policy = options.policy
	a.gate = capacity.Gate{DryRun: options.dryRun, WarmUp: options.warmUp}
	a.progress.Store(&progress{err: errors.New("waiting for the API server to list the Node and its pods")})

	a.registry = &remote.Registry{Dir: options.pluginDir, Reserved: builtin.Names(), Metrics: a.metrics}
	if options.strictAuthentication {
		a.registry.Reviewer = &a.clients.reviewer
	}
	a.events = record.NewBroadcaster()
	evictionConfig := options.eviction
	evictionConfig.DryRun = options.dryRun
	a.evictor = evictor.New(evictionConfig, evictor.Parts{
		Builtin:  options.builtin.Plugins(options.policy, classifier),
		Registry: a.registry,
		Client:   a.clients.core,
		Taints:   publish.Taints{CNR: a.cnr, Nodes: a.clients.core.Nodes()},
		Events:   a.events.NewRecorder(scheme.Scheme, v1.EventSource{Component: component, Host: options.nodeName}),
		Metrics:  a.metrics,
		Clock:    clk,
	})
	return a, nil
}

// View returns the agent's copy of its Node and pods.
func (a *Agent) View() *apiview.Watch { return a.view }
