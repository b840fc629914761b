package disruptions

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/ebb-scheduler/ebb/internal/policy/pdb"
)

type heard struct{ relaxed, spared bool }

func (h *heard) BudgetRelaxed(pdb.Key)      { h.relaxed = true }
func (h *heard) EvictionCanceled(types.UID) { h.spared = true }

func TestPendingEviction(t *testing.T) {
	type state struct {
		room                   int
		leaving, copyIsLeaving bool
		heard
	}
	for name, tt := range map[string]struct {
		end  func(*PendingEviction)
		want state
	}{
		"deleted":  {(*PendingEviction).Deleted, state{0, true, true, heard{}}},
		"vanished": {(*PendingEviction).AlreadyGone, state{1, true, true, heard{relaxed: true}}},
		"rejected": {(*PendingEviction).Rejected, state{1, true, false, heard{relaxed: true}}},
		"spared":   {(*PendingEviction).Canceled, state{1, false, false, heard{relaxed: true, spared: true}}},
	} {
		t.Run(name, func(t *testing.T) {
			key := pdb.Key{Namespace: "ns", Name: "web"}
			client := fake.NewClientset(&policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
				Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1},
			})
			clk := clocktesting.NewFakeClock(time.Now())
			tracker := NewTracker(client, clk)
			go tracker.Run(t.Context())
			cache.WaitFor(t.Context(), "", tracker.Synced()...)
			var h heard
			tracker.Listen(&h)

			pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "a"}, Spec: v1.PodSpec{NodeName: "n1"}}
			check := func(when string, want state) {
				t.Helper()
				if got := (state{tracker.Budgets().DisruptionsAllowed(key), tracker.IsBeingEvicted(pod), tracker.IsBeingEvicted(pod.DeepCopy()), h}); got != want {
					t.Errorf("%s: got %+v, want %+v", when, got, want)
				}
			}
			check("at first", state{room: 1})
			eviction := tracker.StartEviction(pod, []pdb.Key{key})
			clk.Step(time.Hour)
			check("once chosen, however long the call takes", state{0, true, true, heard{}})
			tt.end(eviction)
			clk.Step(DeletionTimeout - time.Second)
			check("just before it settles", tt.want)
			clk.Step(time.Second)
			check("settled", state{room: 1, heard: heard{relaxed: true, spared: tt.want.spared}})
			if len(tracker.evictions) > 0 {
				t.Errorf("still remembered: %v", tracker.evictions)
			}
		})
	}
}
