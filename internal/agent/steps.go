package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/isolation"
	"github.com/ebb-scheduler/ebb/internal/agent/publish"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// apiTimeout bounds the calls of one step, so that a dead connection cannot hold it up for good.
const apiTimeout = 10 * time.Second

// SyncTopology finds the node's NUMA layout and what the kubelet has pinned on it.
func (a *Agent) SyncTopology(ctx context.Context) {
	next := *a.layout.Load()
	var configErr, sysfsErr error
	next.config, configErr = collect.ReadKubeletConfig(a.options.kubeletConfig)
	a.faults.Optional(ctx, "kubelet's configuration", configErr)
	next.numa, sysfsErr = a.sysfs.Topology()
	a.faults.Optional(ctx, "NUMA topology", sysfsErr)
	assigned, socketErr := collect.ReadAssignments(ctx, a.options.podResourcesSocket)
	a.faults.Optional(ctx, "kubelet's pod resources", socketErr)
	if socketErr == nil {
		next.assigned = assigned
	}
	// A node without NUMA files has no zones. Any other error leaves them as they were.
	next.known = errors.Is(sysfsErr, fs.ErrNotExist) || sysfsErr == nil && socketErr == nil
	a.layout.Store(&next)
}

// RefreshSPDs fetches the ServiceProfileDescriptors that are due.
func (a *Agent) RefreshSPDs(ctx context.Context) {
	callCtx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	a.faults.Task(ctx, "read baselines", a.spds.Refresh(callCtx, a.view.Pods(), a.clock.Now()))
}

// Sample measures the node, holds reclaimed pods to their limits and works out
// what can be lent. It calls no server, so none can delay it.
func (a *Agent) Sample(ctx context.Context) {
	node, objects := a.view.Node(), a.view.Pods()
	pods := a.describe(objects)
	s, err := a.measure(ctx, node, objects, pods)
	a.evictor.Observe(s)
	if !errors.Is(err, sample.ErrFirstReading) {
		a.faults.Task(ctx, "sample the node", err)
	}

	var limitsErr error
	if a.options.enforceLimits && !a.options.dryRun {
		limitsErr = isolation.Enforce(ctx, a.reader.Cgroups, pods)
		a.faults.Task(ctx, "limit reclaimed pods", limitsErr)
	}

	next := *a.progress.Load()
	if next.err = err; err == nil {
		next.sample, next.terms = s, a.estimator.Observe(s)
		a.metrics.ObserveSample(s)
	}
	if node != nil {
		next.terms.Withheld = a.gate.Withheld(node, limitsErr == nil, a.clock.Now())
		a.metrics.SetWithheld(next.terms.Withheld)
	}
	a.progress.Store(&next)
}

func (a *Agent) measure(ctx context.Context, node *v1.Node, objects []*v1.Pod, pods []*sample.Pod) (*sample.Sample, error) {
	if node == nil {
		a.series.Miss()
		return nil, fmt.Errorf("there is no Node %q", a.options.nodeName)
	}
	reading, err := a.reader.Read(ctx, a.clock.Now(), objects)
	if err != nil {
		a.series.Miss()
		return nil, err
	}
	s, err := a.series.Next(reading, node, pods)
	if errors.Is(err, sample.ErrCPUCounter) {
		err = fmt.Errorf("%s: %w", a.reader.Proc.StatPath(), err)
	}
	return s, err
}

func (a *Agent) describe(objects []*v1.Pod) []*sample.Pod {
	assigned := a.layout.Load().assigned
	pods := a.describer.Describe(objects)
	for _, pod := range pods {
		pod.Baseline = a.spds.Baseline(pod.Pod).Protected()
		pod.ExclusiveCPUs = !assigned.Of(pod.Pod).CPUs.IsEmpty()
	}
	return pods
}

// Publish writes the offer, the zones and the heartbeat, if there is a fresh sample behind them.
func (a *Agent) Publish(ctx context.Context) {
	node, latest, layout := a.view.Node(), a.progress.Load(), a.layout.Load()
	now := a.clock.Now()
	if node == nil || !latest.sample.Fresh(now) {
		return
	}
	topology := publish.Topology{Known: layout.known, Policy: sample.TopologyPolicy(layout.config.TopologyManagerPolicy, layout.config.TopologyManagerScope)}
	if layout.known {
		topology.Zones = sample.Zones(layout.numa, layout.assigned, topology.Policy, a.view.Pods())
	}
	callCtx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	amount, err := a.offer.Publish(callCtx, publish.Report{Node: node, Terms: latest.terms, Topology: topology}, now)
	if a.faults.Task(ctx, "publish the offer", err); err == nil {
		for _, r := range resources.Kinds() {
			a.metrics.ReclaimedAllocatable.WithLabelValues(string(r.Reclaimed())).Set(float64(amount.Get(r)))
		}
	}
}

// Evict runs one eviction round.
func (a *Agent) Evict(ctx context.Context) {
	if node := a.view.Node(); node != nil {
		a.evictor.Round(ctx, node, a.describe(a.view.Pods()))
	}
}
