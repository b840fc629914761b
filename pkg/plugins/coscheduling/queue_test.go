package coscheduling

import (
	"testing"
	"time"

	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/test/objects"
)

func TestALonePodKeepsItsPlaceOnlyForAFewAttempts(t *testing.T) {
	queued := func(name string, first, last int64, rejections int) *framework.QueuedPodInfo {
		info := &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: objects.Pod(name).Obj()}}
		info.InitialAttemptTimestamp, info.Timestamp, info.UnschedulableCount = new(time.Unix(first, 0)), time.Unix(last, 0), rejections
		return info
	}
	newcomer := queued("new", 20, 20, 0)
	for name, tc := range map[string]struct {
		old   *framework.QueuedPodInfo
		ahead bool
	}{
		"rejected thrice":                      {queued("old", 10, 30, 3), true},
		"rejected again":                       {queued("old", 10, 30, 4), false},
		"rejected again before the other came": {queued("old", 10, 15, 4), true},
	} {
		if got := (&plugin{}).Less(tc.old, newcomer); got != tc.ahead {
			t.Errorf("%s: ahead of a newer pod = %t, want %t", name, got, tc.ahead)
		}
	}
}
