// Package capacity decides how much a node can lend, and when to say so.
package capacity

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Policy says how full a node may get.
type Policy struct {
	// CPUPercent and MemoryPercent are the shares of allocatable that may be in use, from 0 to 100.
	CPUPercent, MemoryPercent int64
	// Window is how long a peak of use is remembered.
	Window time.Duration
}

// Budget returns what online pods, the system and reclaimed pods may use together.
func (p Policy) Budget(allocatable resources.Amounts) resources.Amounts {
	return resources.Amounts{
		MilliCPU: share(allocatable.MilliCPU, p.CPUPercent),
		Memory:   share(allocatable.Memory, p.MemoryPercent),
	}
}

// share is floor(total × percent / 100) without overflow.
func share(total, percent int64) int64 {
	return total/100*percent + total%100*percent/100
}

// Estimator lends what stayed idle throughout the window.
type Estimator struct {
	Policy Policy

	history []charges
}

type charges struct {
	at             time.Time
	online, system resources.Amounts
}

// Observe adds a sample to the window and returns the terms that follow.
func (e *Estimator) Observe(s *sample.Sample) report.Terms {
	latest := charges{at: s.Taken, system: s.System}
	for _, pod := range s.Pods {
		if !pod.Reclaimed {
			latest.online = latest.online.Plus(charge(pod))
		}
	}
	for i := range e.history {
		// After the clock steps back, a peak counts as just seen.
		if e.history[i].at.After(s.Taken) {
			e.history[i].at = s.Taken
		}
	}
	e.history = slices.DeleteFunc(e.history, func(c charges) bool { return s.Taken.Sub(c.at) > e.Policy.Window })
	e.history = append(e.history, latest)

	budget := e.Policy.Budget(s.Allocatable)
	return report.Terms{
		CPU:    e.terms(resources.CPU, budget),
		Memory: e.terms(resources.Memory, budget),
		Window: metav1.Duration{Duration: e.Policy.Window},
	}
}

func (e *Estimator) terms(r resources.Kind, budget resources.Amounts) report.ResourceTerms {
	var peak charges
	for _, c := range e.history {
		if c.online.Plus(c.system).Get(r) >= peak.online.Plus(peak.system).Get(r) {
			peak = c
		}
	}
	return report.ResourceTerms{
		Budget: budget.Get(r),
		Online: peak.online.Get(r),
		System: peak.system.Get(r),
		Target: budget.Minus(peak.online).Minus(peak.system).Get(r),
	}
}

// charge is what an online pod keeps from being lent.
func charge(pod *sample.Pod) resources.Amounts {
	if pod.Usage == nil {
		return pod.Request
	}
	amount := pod.Usage.Amount
	if pod.Baseline || pod.ExclusiveCPUs {
		amount.MilliCPU = max(amount.MilliCPU, pod.Request.MilliCPU)
	}
	if pod.Baseline {
		amount.Memory = max(amount.Memory, pod.Request.Memory)
	}
	return amount
}
