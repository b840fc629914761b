package tracker

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/internal/preempt/budget"
)

// SettleTime is how long a deleted victim is remembered and charged for, unless
// status reflects it sooner. The disruption controller waits as long.
const SettleTime = 2 * time.Minute

// A Departure is a victim from when it is chosen until the API server's state
// surely shows what became of it. It ends with a call of Deleted, Vanished,
// Rejected or Spared.
type Departure struct {
	tracker  *Tracker
	pod      *v1.Pod
	charge   *budget.Charge
	rejected bool // guarded by tracker.mu
}

// Depart marks a pod as leaving its node and charges it to the budgets.
func (t *Tracker) Depart(pod *v1.Pod, budgets []budget.Key) *Departure {
	d := &Departure{tracker: t, pod: pod, charge: t.ledger.Charge(pod, budgets)}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.departures[pod.Spec.NodeName] == nil {
		t.departures[pod.Spec.NodeName] = map[types.UID]*Departure{}
	}
	t.departures[pod.Spec.NodeName][pod.UID] = d
	return d
}

// HasDepartures reports whether Leaving may be true for any pod of the node.
func (t *Tracker) HasDepartures(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.departures[node]) > 0
}

// Leaving reports whether a pod in the scheduler's snapshot is a chosen victim.
func (t *Tracker) Leaving(pod *v1.Pod) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	d := t.departures[pod.Spec.NodeName][pod.UID]
	// A rejected pod lives on. When it is assumed again it is a new object.
	return d != nil && (!d.rejected || d.pod == pod)
}

// Sending must precede the call that deletes the pod.
func (d *Departure) Sending() { d.charge.Sending() }

// Deleted records that the call deleted the pod.
func (d *Departure) Deleted() {
	d.tracker.clock.AfterFunc(SettleTime, func() {
		d.charge.Close()
		d.forget()
	})
}

// Vanished records that the pod was gone before the call.
func (d *Departure) Vanished() {
	d.charge.Close()
	d.tracker.clock.AfterFunc(SettleTime, d.forget)
}

// Rejected records that the pod was stopped in memory, before it was bound.
func (d *Departure) Rejected() {
	d.tracker.mu.Lock()
	d.rejected = true
	d.tracker.mu.Unlock()
	d.Vanished()
}

// Spared records that the pod stays.
func (d *Departure) Spared() {
	d.forget()
	d.charge.Close()
	d.tracker.notify(func(l Listener) { l.VictimSpared(d.pod.UID) })
}

func (d *Departure) forget() {
	t, node := d.tracker, d.pod.Spec.NodeName
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.departures[node][d.pod.UID] == d {
		delete(t.departures[node], d.pod.UID)
	}
	if len(t.departures[node]) == 0 {
		delete(t.departures, node)
	}
}
