package kubelet

import (
	"slices"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestAnEndedPodIsDeletedUntilOnlyFinalizersHoldIt(t *testing.T) {
	deletion := []report{{name: "pod"}}
	for name, tt := range map[string]struct {
		grace      int64
		finalizers []string
		want       []report
	}{
		"in its grace period":                  {30, nil, deletion},
		"in its grace period with a finalizer": {30, []string{"example.com/hold"}, deletion},
		"after a deletion that was cut short":  {0, nil, deletion},
		"held by a finalizer":                  {0, []string{"example.com/hold"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &v1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: "pod", DeletionTimestamp: new(metav1.Now()), DeletionGracePeriodSeconds: &tt.grace, Finalizers: tt.finalizers},
				Status:     v1.PodStatus{Phase: v1.PodFailed},
			}
			k := &Kubelet{workers: map[types.UID]*worker{pod.UID: {pod: pod, end: &pod.Status}}}
			if got := k.advance(time.Now()); !slices.Equal(got, tt.want) {
				t.Errorf("the calls due are %v, want %v", got, tt.want)
			}
		})
	}
}
