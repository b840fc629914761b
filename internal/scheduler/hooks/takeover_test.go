package hooks

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// slowCache has the named pods, and from a certain time on all others too.
type slowCache struct {
	schedulercache.Cache
	has      sets.Set[string]
	complete time.Time
}

func (c slowCache) GetPod(pod *v1.Pod) (*v1.Pod, error) {
	if c.has.Has(pod.Name) || !time.Now().Before(c.complete) {
		return pod, nil
	}
	return nil, context.DeadlineExceeded
}

func TestANewLeaderWaitsForBoundPodsToReachItsCache(t *testing.T) {
	const lag, deletion = time.Minute, 10 * time.Second
	for _, tc := range []struct {
		name    string
		cached  []string
		deleted bool
		want    time.Duration
	}{
		{"not for one that is unbound", []string{"early", "late"}, false, 0},
		{"as long as one is missing", []string{"early"}, false, lag},
		{"or until it is deleted", []string{"early"}, true, deletion},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, late := cache.NewStore(cache.MetaNamespaceKeyFunc), objects.Pod("late").On("node").Obj()
				if err := store.Replace([]any{objects.Pod("early").On("node").Obj(), objects.Pod("unbound").Obj(), late}, "1"); err != nil {
					t.Fatal(err)
				}
				if tc.deleted {
					time.AfterFunc(deletion, func() { _ = store.Delete(late) }) // The wait shows a failure.
				}
				began := time.Now()
				awaitCached(t.Context(), store, slowCache{has: sets.New(tc.cached...), complete: began.Add(lag)})
				if waited := time.Since(began); waited < tc.want || waited > tc.want+retryPeriod {
					t.Errorf("waited %s of simulated time, want %s", waited, tc.want)
				}
			})
		})
	}
}
