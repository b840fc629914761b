// Package isolation holds reclaimed pods to what they borrowed, and has them yield the CPUs. The
// kubelet knows nothing of reclaimed resources, and would leave those pods without any limit.
//
// It writes the cgroup files itself. Limits that a runtime knows of are reported in the pod's
// status, and would then use up a ResourceQuota's limits.cpu and limits.memory.
package isolation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/ebb-scheduler/ebb/internal/agent/capacity"
	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

// startWindow is for how long a pod that has its limits, but is still Pending, is watched for new containers.
const startWindow = time.Minute

// An Enforcer writes reclaimed pods' cgroups. It is safe for concurrent use.
type Enforcer struct {
	cgroups *collect.Cgroups
	options Options
	share   atomic.Int64
	// noIdle is set once the kernel has shown that idle priority cannot be used.
	noIdle atomic.Bool
	// idleWorks is set once it has shown that it can.
	idleWorks atomic.Bool

	mu   sync.Mutex
	pods map[types.UID]*podState
}

// Options configure an Enforcer.
type Options struct {
	// Idle gives reclaimed pods idle priority.
	Idle bool
	// OverLimit is told of a pod that uses more memory than the limit which it is being given.
	// The kernel then kills in it, unless it has refused the limit.
	OverLimit func(pod *sample.Pod, refused bool)
}

// podState is what is remembered of a pod. Each has its own lock, so that the runtime waits for no other pod.
type podState struct {
	mu sync.Mutex
	// names has the containers that the runtime has announced, by ID. The pod's status comes later.
	names map[string]string
	// containers were found for this version of the pod.
	containers []container
	version    *v1.Pod
	// watched is when Starting first found the pod limited.
	watched time.Time
	// killed holds until a container starts again.
	killed bool

	// missed is set if the last Sync did not have the pod. The Enforcer's lock guards it.
	missed bool
}

// NewEnforcer returns an Enforcer that gives pods their full share.
func NewEnforcer(cgroups *collect.Cgroups, options Options) *Enforcer {
	e := &Enforcer{cgroups: cgroups, options: options, pods: map[types.UID]*podState{}}
	e.SetShare(capacity.FullShare)
	return e
}

// Share returns the percentage of its CPU limit that a pod gets.
func (e *Enforcer) Share() int64 { return e.share.Load() }

// SetShare takes effect with the next write.
func (e *Enforcer) SetShare(percent int64) { e.share.Store(percent) }

// Idles reports whether pods get idle priority, as far as is known.
func (e *Enforcer) Idles() bool { return e.options.Idle && !e.noIdle.Load() }

// Sync rewrites what differs for the node's active pods, as systemd restores its own values whenever a unit
// changes. An error means that a pod which lands on this node may run without its limits.
func (e *Enforcer) Sync(ctx context.Context, pods []*sample.Pod) error {
	var firstErr error
	// This finds a read-only mount before the first pod depends on it.
	if kubepods, err := e.cgroups.Kubepods(); err == nil {
		for _, dir := range []string{kubepods.CPU, kubepods.Memory} {
			if err := unix.Access(dir, unix.W_OK); err != nil && firstErr == nil {
				firstErr = &fs.PathError{Op: "write to", Path: dir, Err: err}
			}
		}
	}
	w, active := &writer{logger: klog.FromContext(ctx)}, sets.New[types.UID]()
	for _, pod := range pods {
		if IsLimited(pod) {
			active.Insert(pod.UID)
			state := e.lock(pod)
			_, err := e.limit(w, pod, state)
			state.mu.Unlock()
			firstErr = cmp.Or(firstErr, err)
		}
	}
	e.forgetAllBut(active)
	return firstErr
}

// forgetAllBut waits for a second miss, as the runtime may announce one that is newer than the list.
func (e *Enforcer) forgetAllBut(active sets.Set[types.UID]) {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.pods, func(uid types.UID, state *podState) bool {
		missedBefore := state.missed
		state.missed = !active.Has(uid)
		return missedBefore && state.missed
	})
}

// Starting limits the Pending pods, in case the runtime does not announce their containers. It reports whether to call it again soon.
func (e *Enforcer) Starting(ctx context.Context, pods []*sample.Pod, now time.Time) (again bool) {
	w := &writer{logger: klog.FromContext(ctx)}
	for _, pod := range pods {
		if !IsLimited(pod) || pod.Status.Phase != v1.PodPending || pod.Terminating() {
			continue
		}
		state := e.lock(pod)
		if state.watched.IsZero() || now.Sub(state.watched) < startWindow {
			again = true
			// The next Sync reports any error.
			if started, _ := e.limit(w, pod, state); started && state.watched.IsZero() {
				state.watched = now
			}
		}
		state.mu.Unlock()
	}
	return again
}

// LimitContainer limits a container whose cgroup exists, and its pod.
func (e *Enforcer) LimitContainer(ctx context.Context, pod *sample.Pod, id, name string) error {
	state := e.lock(pod)
	defer state.mu.Unlock()
	maps.DeleteFunc(state.names, func(_, known string) bool { return known == name })
	state.names[id], state.version, state.killed = name, nil, false
	_, err := e.limit(&writer{logger: klog.FromContext(ctx)}, pod, state)
	if err == nil && !slices.ContainsFunc(state.containers, func(c container) bool { return c.name == name }) {
		err = fmt.Errorf("found no cgroup for container %s of pod %s", name, klog.KObj(pod))
	}
	return err
}

// Killed leaves a pod's cgroup as the memory guard has set it.
func (e *Enforcer) Killed(pod *sample.Pod) {
	state := e.lock(pod)
	defer state.mu.Unlock()
	state.killed = true
}

// IsLimited reports whether the agent writes to the pod's cgroup. Whoever creates a mirror pod chooses the cgroup that it stands for.
func IsLimited(pod *sample.Pod) bool {
	_, isMirror := pod.Annotations[v1.MirrorPodAnnotationKey]
	return pod.Reclaimed && !isMirror
}

// lock returns the pod's state, locked.
func (e *Enforcer) lock(pod *sample.Pod) *podState {
	e.mu.Lock()
	state := e.pods[pod.UID]
	if state == nil {
		state = &podState{names: map[string]string{}}
		e.pods[pod.UID] = state
	}
	e.mu.Unlock()
	state.mu.Lock()
	return state
}

// limit reports whether the pod has started. Until its cgroup has a child, the kubelet may still be setting it up.
func (e *Enforcer) limit(w *writer, pod *sample.Pod, state *podState) (started bool, _ error) {
	cgroup, err := e.cgroups.Find(pod.Pod)
	if err != nil || state.killed {
		return false, nil
	}
	if running := pod.Status.Phase == v1.PodRunning; !running || state.version != pod.Pod {
		children, _ := cgroup.Children() // It has none if the pod has just stopped.
		if !running && len(children) == 0 {
			return false, nil
		}
		state.containers, state.version = containersOf(pod, children, state.names), pod.Pod
	}

	share := e.Share()
	if pod.Terminating() {
		share = capacity.FullShare // It should leave quickly.
	}
	overLimit := func(refused bool) { e.options.OverLimit(pod, refused) }
	// Memory comes first: a pod that must give some up does so sooner at full speed.
	err = cmp.Or(w.limitMemory(cgroup, pod.Limits.Memory, overLimit), w.limitCPU(cgroup, pod.Limits.MilliCPU, share), e.setIdle(w, pod, cgroup))
	for _, c := range state.containers {
		err = cmp.Or(err, w.limitMemory(c.cgroup, c.limits.Memory, overLimit))
		// In v1, a pod's quota cannot be lowered below a container's.
		if cgroup.V2 {
			err = cmp.Or(err, w.limitCPU(c.cgroup, c.limits.MilliCPU, capacity.FullShare))
		}
	}
	if err != nil {
		return true, fmt.Errorf("limit pod %s: %w", klog.KObj(pod), err)
	}
	return true, nil
}

// setIdle leaves other classes than BestEffort alone: a resize writes their weight, which an idle cgroup refuses.
func (e *Enforcer) setIdle(w *writer, pod *sample.Pod, cgroup *collect.Cgroup) error {
	if pod.Status.QOSClass != v1.PodQOSBestEffort {
		return nil
	}
	if e.Idles() {
		switch err := w.set(cgroup.CPU, "cpu.idle", "1"); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil, e.idleWorks.Load():
			return err
		// Before Linux 6.12 the weight then reads 0. The kubelet would report that as a request
		// of 10^15 millicores, and schedulers would find the node full.
		case !cgroup.V2 || !w.buf.Holds(cgroup.CPU, "cpu.weight", "0"):
			e.idleWorks.Store(w.buf.Holds(cgroup.CPU, "cpu.idle", "1")) // The pod may have stopped.
			return nil
		}
		if !e.noIdle.Swap(true) {
			w.logger.Info("Reclaimed pods get no idle priority, as this kernel lacks it or reports a wrong weight for it")
		}
	}
	return w.undoIdle(cgroup)
}
