package agent

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/publish"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
)

// layout is what the last SyncTopology found.
type layout struct {
	// numa is empty if sysfs cannot be read.
	numa []sample.NUMANode
	// assigned is the kubelet's last answer, or nil.
	assigned *sample.Assignments
	config   collect.KubeletConfig
	// known is set if the zones follow from the above.
	known    bool
	warnings []report.Warning
}

// SyncTopology finds the node's NUMA layout, the kubelet's settings and what it has pinned.
func (a *Agent) SyncTopology(ctx context.Context) {
	next := layout{assigned: a.layout.Load().assigned}
	var configErr, sysfsErr error
	next.numa, sysfsErr = a.sysfs.Topology()
	a.faults.Optional(ctx, "NUMA topology", sysfsErr)
	next.config, configErr = a.kubelet.Read(ctx, a.view.Node(), a.clock.Now())
	a.cgroups.SetKubeletRoot(next.config.CgroupRoot)
	if a.faults.Optional(ctx, "kubelet's configuration", configErr); configErr != nil {
		next.warnings = append(next.warnings, report.KubeletConfigUnread)
	}

	assigned, socketErr := collect.ReadAssignments(ctx, a.options.podResourcesSocket)
	if a.faults.Optional(ctx, "kubelet's pod resources", socketErr); socketErr != nil {
		next.warnings = append(next.warnings, report.PodResourcesUnread)
	} else {
		next.assigned = assigned
		a.warnOfUnpinnedPods(assigned)
	}
	// A node without NUMA files has no zones. Any other error leaves them as they were.
	next.known = errors.Is(sysfsErr, fs.ErrNotExist) || sysfsErr == nil && socketErr == nil
	a.layout.Store(&next)
}

// topology returns what to publish of a layout.
func (a *Agent) topology(ctx context.Context, l *layout) (publish.Topology, error) {
	t := publish.Topology{Known: l.known, Pins: l.assigned.Pins(), Policy: sample.TopologyPolicy(l.config.TopologyManagerPolicy, l.config.TopologyManagerScope)}
	// A file that says none may be overridden by a drop-in file or a flag.
	if slices.Contains(l.warnings, report.KubeletConfigUnread) && !strings.HasSuffix(string(t.Policy), "Level") {
		last, err := a.cnr.LastPolicy(ctx)
		if err != nil {
			return t, err
		}
		if last != report.UnknownPolicy {
			t.Policy = last
		}
	}
	if l.known {
		t.Zones = sample.Zones(l.numa, l.assigned, t.Policy, a.view.Pods())
	}
	return t, nil
}

// unpinnedPod is a running dedicated_cores pod without exclusive CPUs.
type unpinnedPod struct {
	since  time.Time
	warned bool
}

func (a *Agent) warnOfUnpinnedPods(assigned *sample.Assignments) {
	const patience = time.Minute
	unpinned := map[types.UID]unpinnedPod{}
	for _, pod := range a.describer.Describe(a.view.Pods()) {
		if pod.Level != qos.Dedicated || pod.Status.Phase != v1.PodRunning || pod.Terminating() || !assigned.Of(pod.Pod).CPUs.IsEmpty() {
			continue
		}
		state, seen := a.unpinned[pod.UID]
		if !seen {
			state.since = a.clock.Now()
		}
		if !state.warned && !a.options.dryRun && a.clock.Since(state.since) >= patience {
			state.warned = true
			a.recorder.Event(pod.Pod, v1.EventTypeWarning, report.ReasonNUMANotEnforced, "dedicated_cores not enforced: the kubelet has given the pod no exclusive CPUs")
		}
		unpinned[pod.UID] = state
	}
	a.unpinned = unpinned
}
