// Package gangs keeps a scheduler's account of its gangs: their PodGroups,
// their members, who waits in Permit, and who is backing off. All profiles share
// one, as they share the queue.
//
// Counts are kept current as pods change, so no step of scheduling a member
// costs more in a larger gang.
package gangs

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
)

// A Scheduler is what a Manager acts on.
type Scheduler interface {
	fwk.PodActivator
	GetWaitingPod(types.UID) fwk.WaitingPod
}

// A Manager is safe for concurrent use.
type Manager struct {
	logger    klog.Logger
	scheduler Scheduler
	pods      corelisters.PodLister
	clock     clock.WithDelayedExecution
	groups    cache.SharedIndexInformer
	synced    []cache.DoneChecker

	mu         sync.RWMutex
	records    map[gang.Key]*gangState
	members    map[types.UID]*member
	crdMissing bool
	listeners  []func(gang.Key)
	// effects are calls into the scheduler, which wait for mu to be released: the
	// queue calls plugins, and so the gang manager, with its own lock held.
	effects []func()
}

func newManager(ctx context.Context, pods corelisters.PodLister, clk clock.WithDelayedExecution) *Manager {
	return &Manager{
		logger: klog.FromContext(ctx), pods: pods, clock: clk,
		records: map[gang.Key]*gangState{}, members: map[types.UID]*member{},
	}
}

// update runs change under the lock, and then its effects.
func (m *Manager) update(change func()) {
	m.mu.Lock()
	change()
	effects := m.effects
	m.effects = nil
	m.mu.Unlock()
	for _, effect := range effects {
		effect()
	}
}

// A deadline is a change to the gang manager that is due later. The zero value is off.
type deadline struct{ timer *clock.Timer }

func (a *deadline) isSet() bool { return a.timer != nil }

func (a *deadline) stop() {
	if a.isSet() {
		(*a.timer).Stop()
		a.timer = nil
	}
}

// set replaces whatever the alarm was set for.
func (m *Manager) set(a *deadline, after time.Duration, change func()) {
	a.stop()
	timer := new(clock.Timer)
	a.timer = timer
	*timer = m.clock.AfterFunc(after, func() {
		m.update(func() {
			if a.timer == timer { // It may have been stopped while it waited for the lock.
				a.timer = nil
				change()
			}
		})
	})
}

// activate retries members.
func (m *Manager) activate(members ...*member) {
	if len(members) == 0 {
		return
	}
	pods := make(map[string]*v1.Pod, len(members))
	for _, mem := range members {
		pods[string(mem.pod.UID)] = mem.pod
	}
	m.effects = append(m.effects, func() { m.scheduler.Activate(m.logger, pods) })
}

// Timing of a decision that came before the scheduler had listed its pod as waiting.
const (
	redeliverAfter = 10 * time.Millisecond
	deliveries     = 500
)

// endWait ends a member's wait in Permit: with a reason it goes back to the queue, and without one it binds.
func (m *Manager) endWait(mem *member, reason string, tries int) {
	uid, held := mem.pod.UID, mem.reservation
	m.effects = append(m.effects, func() {
		switch waiting := m.scheduler.GetWaitingPod(uid); {
		case waiting == nil && tries > 1:
			m.clock.AfterFunc(redeliverAfter, func() {
				m.update(func() {
					if mem.reservation == held {
						m.endWait(mem, reason, tries-1)
					}
				})
			})
		case waiting == nil:
		case reason == "":
			waiting.Allow(profile.Coscheduling)
		default:
			waiting.Reject(profile.Coscheduling, reason)
		}
	})
}
