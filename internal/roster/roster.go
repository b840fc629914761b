// Package roster keeps a scheduler's account of its gangs: their PodGroups,
// their members, who waits in Permit, and who is backing off. All profiles share
// one, as they share the queue.
//
// Counts are kept current as pods change, so no step of scheduling a member
// costs more in a larger gang.
package roster

import (
	"context"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/gang"
	"github.com/ebb-scheduler/ebb/internal/profile"
)

// A Scheduler is what a roster acts on.
type Scheduler interface {
	fwk.PodActivator
	GetWaitingPod(types.UID) fwk.WaitingPod
}

// A Roster is safe for concurrent use.
type Roster struct {
	logger    klog.Logger
	scheduler Scheduler
	pods      corelisters.PodLister
	clock     clock.WithDelayedExecution

	mu         sync.RWMutex
	records    map[gang.Key]*record
	members    map[types.UID]*member
	crdMissing bool
	listeners  []func(gang.Key)
	// effects are calls into the scheduler, which wait for mu to be released: the
	// queue calls plugins, and so the roster, with its own lock held.
	effects []func()
}

func newRoster(ctx context.Context, pods corelisters.PodLister, clk clock.WithDelayedExecution) *Roster {
	return &Roster{
		logger: klog.FromContext(ctx), pods: pods, clock: clk,
		records: map[gang.Key]*record{}, members: map[types.UID]*member{},
	}
}

// update runs change under the lock, and then its effects.
func (r *Roster) update(change func()) {
	r.mu.Lock()
	change()
	effects := r.effects
	r.effects = nil
	r.mu.Unlock()
	for _, effect := range effects {
		effect()
	}
}

// An alarm is a change to the roster that is due later. The zero value is off.
type alarm struct{ timer *clock.Timer }

func (a *alarm) isSet() bool { return a.timer != nil }

func (a *alarm) stop() {
	if a.isSet() {
		(*a.timer).Stop()
		a.timer = nil
	}
}

// set replaces whatever the alarm was set for.
func (r *Roster) set(a *alarm, after time.Duration, change func()) {
	a.stop()
	timer := new(clock.Timer)
	a.timer = timer
	*timer = r.clock.AfterFunc(after, func() {
		r.update(func() {
			if a.timer == timer { // It may have been stopped while it waited for the lock.
				a.timer = nil
				change()
			}
		})
	})
}

// activate retries members.
func (r *Roster) activate(members ...*member) {
	if len(members) == 0 {
		return
	}
	pods := make(map[string]*v1.Pod, len(members))
	for _, m := range members {
		pods[string(m.pod.UID)] = m.pod
	}
	r.effects = append(r.effects, func() { r.scheduler.Activate(r.logger, pods) })
}

// Timing of a verdict that came before the scheduler had listed its pod as waiting.
const (
	redeliverAfter = 10 * time.Millisecond
	deliveries     = 500
)

// dismiss ends a member's wait in Permit: with a reason it goes back to the queue, and without one it binds.
func (r *Roster) dismiss(m *member, reason string, tries int) {
	uid, held := m.pod.UID, m.seat
	r.effects = append(r.effects, func() {
		switch waiting := r.scheduler.GetWaitingPod(uid); {
		case waiting == nil && tries > 1:
			r.clock.AfterFunc(redeliverAfter, func() {
				r.update(func() {
					if m.seat == held {
						r.dismiss(m, reason, tries-1)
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
