package tracker

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/ebb-scheduler/ebb/internal/preempt/budget"
)

type heard struct{ eased, spared bool }

func (h *heard) BudgetEased(budget.Key) { h.eased = true }
func (h *heard) VictimSpared(types.UID) { h.spared = true }

func TestDeparture(t *testing.T) {
	type state struct {
		room                   int
		leaving, copyIsLeaving bool
		heard
	}
	for name, tt := range map[string]struct {
		end  func(*Departure)
		want state
	}{
		"deleted":  {(*Departure).Deleted, state{0, true, true, heard{}}},
		"vanished": {(*Departure).Vanished, state{1, true, true, heard{eased: true}}},
		"rejected": {(*Departure).Rejected, state{1, true, false, heard{eased: true}}},
		"spared":   {(*Departure).Spared, state{1, false, false, heard{eased: true, spared: true}}},
	} {
		t.Run(name, func(t *testing.T) {
			key := budget.Key{Namespace: "ns", Name: "web"}
			factory := informers.NewSharedInformerFactory(fake.NewClientset(&policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
				Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: 1},
			}), 0)
			clk := clocktesting.NewFakeClock(time.Now())
			tracker := For(factory, clk)
			factory.Start(t.Context().Done())
			factory.WaitForCacheSync(t.Context().Done())
			var h heard
			tracker.Listen(&h)

			pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "a"}, Spec: v1.PodSpec{NodeName: "n1"}}
			check := func(when string, want state) {
				t.Helper()
				if got := (state{tracker.Budgets().Room(key), tracker.Leaving(pod), tracker.Leaving(pod.DeepCopy()), h}); got != want {
					t.Errorf("%s: got %+v, want %+v", when, got, want)
				}
			}
			check("at first", state{room: 1})
			departure := tracker.Depart(pod, []budget.Key{key})
			clk.Step(time.Hour)
			check("once chosen, however long the call takes", state{0, true, true, heard{}})
			tt.end(departure)
			clk.Step(SettleTime - time.Second)
			check("just before it settles", tt.want)
			clk.Step(time.Second)
			check("settled", state{room: 1, heard: heard{eased: true, spared: tt.want.spared}})
			if len(tracker.departures) > 0 {
				t.Errorf("still remembered: %v", tracker.departures)
			}
		})
	}
}
