package manager

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/ebb-scheduler/ebb/internal/agent/eviction"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

// A Condemned pod must go whatever its budget: the memory guard has killed it, or it cannot be limited.
type Condemned struct {
	Pod    *sample.Pod
	Source eviction.Source
	Reason string
	Taints []eviction.Taint
}

// removal is how far a Condemned pod has come.
type removal struct {
	Condemned
	// marked is set once the pod has the DisruptionTarget condition.
	marked atomic.Bool
	// noted is set once a round has taken it up.
	noted bool
}

func (c Condemned) victim() eviction.Victim {
	return eviction.Victim{Pod: c.Pod, GraceSeconds: 1, Sources: []eviction.Source{c.Source}, Reason: c.Reason}
}

// MayRemove reports whether the flags let this source remove pods.
func (m *Manager) MayRemove(source string) bool {
	return m.config.Burst != 0 && !m.config.dry(eviction.Source{Name: source})
}

// KillOrder returns those of the active pods that the memory guard may kill, first to last. It takes over pods.
func (m *Manager) KillOrder(pods []*sample.Pod) []*sample.Pod {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addUsage(pods)
	return eviction.KillOrder(pods, m.config.safety, m.refused)
}

// Condemn has the next rounds remove the pod, until that works. It passes over a pod that is exempt from eviction.
func (m *Manager) Condemn(c Condemned) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.MayRemove(c.Source.Name) && !m.config.safety.Exempts(c.Pod) {
		m.condemned[c.Pod.UID] = &removal{Condemned: c}
	}
}

func (m *Manager) removals() []*removal {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.condemned))
}

// MarkCondemned must not wait for a round, as a Job counts a killed pod as a failure once the
// kubelet has reported it without the DisruptionTarget condition. A round tries again after any error.
func (m *Manager) MarkCondemned(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	for _, c := range m.removals() {
		if !c.marked.Load() && m.markDisrupted(ctx, c.victim()) == nil {
			c.marked.Store(true)
		}
	}
}

// noteCondemned has the plugins wait for the new ones, once: a pod that cannot be removed must not stop them for good.
func (m *Manager) noteCondemned() {
	for _, c := range m.removals() {
		if !c.noted {
			c.noted = true
			m.ledger.Evicted(c.victim(), m.Clock.Now())
			m.conditions.Report(c.Taints, m.Clock.Now())
		}
	}
}

// deleteCondemned keeps the pods from restarting in place.
func (m *Manager) deleteCondemned(ctx context.Context) {
	callCtx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	for _, c := range m.removals() {
		if !c.noted {
			continue // Its taint comes first.
		}
		var err error
		if !c.marked.Load() {
			err = m.markDisrupted(callCtx, c.victim())
		}
		if err == nil {
			err = m.delete(callCtx, c.victim())
		}
		stays := false
		// The code does not say whether the pod has gone: a patch is invalid both if another pod has its name and if a policy denies it.
		if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || apierrors.IsConflict(err) || apierrors.IsForbidden(err) {
			stays, err = m.stays(callCtx, c.Pod.Pod)
		} else if err == nil {
			m.recordEvicted(ctx, c.victim())
		}
		if err != nil {
			m.faults.Task(ctx, "remove killed pods", err)
			continue
		}
		if stays {
			m.evict(ctx, c.victim())
		}
		m.mu.Lock()
		delete(m.condemned, c.Pod.UID)
		m.mu.Unlock()
	}
}
