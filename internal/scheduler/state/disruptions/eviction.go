package disruptions

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/internal/policy/pdb"
)

// DeletionTimeout is how long a deleted victim is remembered and charged for, unless
// status reflects it sooner. The disruption controller waits as long.
const DeletionTimeout = 2 * time.Minute

// A PendingEviction is a victim from when it is chosen until the API server's state
// surely shows what became of it. It ends with a call of Deleted, AlreadyGone,
// Rejected or Canceled.
type PendingEviction struct {
	tracker  *Tracker
	pod      *v1.Pod
	charge   *pdb.Charge
	rejected bool // guarded by tracker.mu
}

// StartEviction marks a pod as leaving its node, and charges it to the PodDisruptionBudgets.
func (t *Tracker) StartEviction(pod *v1.Pod, budgets []pdb.Key) *PendingEviction {
	e := &PendingEviction{tracker: t, pod: pod}
	t.update(func() {
		e.charge = t.ledger.Charge(pod, budgets)
		if t.evictions[pod.Spec.NodeName] == nil {
			t.evictions[pod.Spec.NodeName] = map[types.UID]*PendingEviction{}
		}
		t.evictions[pod.Spec.NodeName][pod.UID] = e
	})
	return e
}

// HasPendingEvictions reports whether IsBeingEvicted may be true for any pod of the node.
func (t *Tracker) HasPendingEvictions(node string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.evictions[node]) > 0
}

// IsBeingEvicted reports whether a pod in the scheduler's snapshot is a chosen victim.
func (t *Tracker) IsBeingEvicted(pod *v1.Pod) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.evictions[pod.Spec.NodeName][pod.UID]
	// A rejected pod lives on. When it is assumed again it is a new object.
	return e != nil && (!e.rejected || e.pod == pod)
}

// Sending must precede the call that deletes the pod.
func (e *PendingEviction) Sending() { e.tracker.update(e.charge.Sending) }

// Deleted records that the call deleted the pod.
func (e *PendingEviction) Deleted() {
	e.tracker.clock.AfterFunc(DeletionTimeout, func() { e.tracker.update(e.end) })
}

// AlreadyGone records that the pod was gone before the call.
func (e *PendingEviction) AlreadyGone() {
	e.tracker.update(e.charge.Close)
	e.Deleted()
}

// Rejected records that the pod was stopped in memory, before it was bound.
func (e *PendingEviction) Rejected() {
	e.tracker.update(func() { e.rejected = true })
	e.AlreadyGone()
}

// Canceled records that the pod stays.
func (e *PendingEviction) Canceled() {
	e.tracker.update(func() {
		e.end()
		e.tracker.notices = append(e.tracker.notices, func(l Listener) { l.EvictionCanceled(e.pod.UID) })
	})
}

func (e *PendingEviction) end() {
	e.charge.Close()
	t, node := e.tracker, e.pod.Spec.NodeName
	if t.evictions[node][e.pod.UID] == e {
		delete(t.evictions[node], e.pod.UID)
	}
	if len(t.evictions[node]) == 0 {
		delete(t.evictions, node)
	}
}
