package capacity

import (
	"testing"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestCeiling(t *testing.T) {
	pod := func(builder *objects.PodBuilder, usage sample.Usage) *sample.Pod {
		pod := sample.Describe(builder.Running().Obj(), qos.Classifier{})
		pod.Usage = &usage
		return pod
	}
	using := func(milli int64) sample.Usage { return sample.Usage{Amount: resources.Amounts{MilliCPU: milli}} }
	web := func(usage sample.Usage) *sample.Pod { return pod(objects.OnlinePod("web", "4", "1Gi"), usage) }
	pinned := web(using(1000))
	pinned.ExclusiveCPUs = true
	on := Ceiling{MarginPercent: 5, PressurePercent: 10}

	// Of 16 CPUs the ceiling is 10400. The system uses 500, and reclaimed pods have limits of 6000.
	for name, test := range map[string]struct {
		ceiling        Ceiling
		pods           []*sample.Pod
		previous, want int64
	}{
		"all fits":                             {on, []*sample.Pod{web(using(3000))}, 100, 100},
		"it falls at once, rounded down":       {on, []*sample.Pod{web(using(6500))}, 100, 55},
		"to no less than a tenth":              {on, []*sample.Pod{web(using(12000))}, 100, 10},
		"it rises in steps":                    {on, []*sample.Pod{web(using(3000))}, 10, 20},
		"exclusive CPUs count in full":         {on, []*sample.Pod{web(using(3000)), pinned}, 100, 45},
		"so does batch that cannot be slowed":  {on, []*sample.Pod{pod(objects.ReclaimedPod("free", "", "1Gi"), using(6900))}, 100, 50},
		"an unmeasured pod's request does not": {on, []*sample.Pod{sample.Describe(objects.OnlinePod("new", "12", "").Obj(), qos.Classifier{})}, 100, 100},
		"a waiting service halves it":          {on, []*sample.Pod{web(sample.Usage{CPUPressure: 11})}, 50, 25},
		"a little waiting does not":            {on, []*sample.Pod{web(sample.Usage{CPUPressure: 10})}, 50, 60},
		"nor any with that rule off":           {Ceiling{MarginPercent: 5}, []*sample.Pod{web(sample.Usage{CPUPressure: 90})}, 100, 100},
		"with the ceiling off nothing does":    {Ceiling{MarginPercent: -1, PressurePercent: 10}, []*sample.Pod{web(using(16000)), web(sample.Usage{CPUPressure: 90})}, 100, 100},
	} {
		s := &sample.Sample{
			Allocatable: resources.Amounts{MilliCPU: 16000}, System: resources.Amounts{MilliCPU: 500},
			Pods: append(test.pods, pod(objects.ReclaimedPod("batch", "6000", "1Gi"), using(6000))),
		}
		if got := test.ceiling.NextShare(Policy{CPUPercent: 60}, s, test.previous); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
