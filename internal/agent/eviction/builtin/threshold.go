package builtin

import (
	"time"

	"github.com/ebb-scheduler/ebb/internal/agent/eviction"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

// hardThreshold is how a hard threshold chooses its victims.
type hardThreshold struct {
	why     string
	measure eviction.Measure
	// shortfall is how much of the measure reclaimed pods must free together. If it is 0, one pod goes.
	shortfall        int64
	overridesBudgets bool
	// online lets an online pod go, once no reclaimed one is left.
	online                                    bool
	reclaimedGraceSeconds, onlineGraceSeconds int64
	coolDown                                  time.Duration
}

// verdict returns a hard verdict, with victims unless the plugin is cooling down.
func (r hardThreshold) verdict(situation eviction.Situation, taints ...eviction.Taint) eviction.Verdict {
	verdict := eviction.Verdict{Threshold: eviction.Hard, Taints: taints}
	if situation.Now.Sub(situation.LastEviction) < r.coolDown {
		return verdict
	}
	verdict.Need = r.why
	measure := func(pod *sample.Pod) (int64, bool) {
		if !pod.Reclaimed && (!r.online || situation.ReclaimedLeft) {
			return 0, false
		}
		return r.measure(pod)
	}
	victims := eviction.Ordered(situation.Candidates, measure)
	if r.shortfall > 0 && situation.ReclaimedLeft {
		verdict.Shortfall, verdict.OverridesBudgets = r.shortfall, r.overridesBudgets
		if r.overridesBudgets {
			victims = append(victims, eviction.Ordered(situation.Refused, measure)...)
		}
	} else {
		victims = victims[:min(1, len(victims))]
	}
	for _, victim := range victims {
		request := eviction.Request{UID: victim.UID, Reason: r.why, Forced: true, MaxGraceSeconds: r.onlineGraceSeconds}
		if request.Frees, _ = measure(victim); victim.Reclaimed {
			request.MaxGraceSeconds = r.reclaimedGraceSeconds
		}
		verdict.Requests = append(verdict.Requests, request)
	}
	return verdict
}
