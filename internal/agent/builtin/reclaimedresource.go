package builtin

import (
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/agent/capacity"
	"github.com/ebb-scheduler/ebb/internal/agent/eviction"
	"github.com/ebb-scheduler/ebb/internal/agent/flagvalue"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/qos"
)

type reclaimedResourceConfig struct {
	// threshold and skipAtZero are indexed by sample.Resource.
	threshold    [2]float64
	skipAtZero   [2]bool
	graceSeconds int64
	tolerance    time.Duration
}

func (c *reclaimedResourceConfig) addFlags(fs flagvalue.Set) {
	fs.Pairs("eviction-reclaimed-resources-threshold", fmt.Sprintf("%s=5,%s=5", qos.ReclaimedMilliCPU, qos.ReclaimedMemory),
		"Evict when reclaimed pods request more than this many times what the node has idle. A resource that is left out keeps its default.",
		func(name, value string) error {
			r, err := reclaimedResourceNamed(name)
			if err == nil {
				c.threshold[r], err = flagvalue.ParseFloat(value, 0, flagvalue.Unbounded)
			}
			return err
		})
	fs.Int64Var(&c.graceSeconds, "eviction-reclaimed-resources-grace-period", 60, "Longest grace period, in seconds, for a pod whose lent capacity is taken back. 0 or less is no cap.")
	fs.Seconds(&c.tolerance, "eviction-reclaimed-resources-threshold-met-tolerance-duration", 0, "How long the requests may exceed that threshold.")
	fs.List("eviction-skip-zero-quantity-resource-name", "Reclaimed resources for which nobody is evicted while the node has none idle.", func(name string) error {
		r, err := reclaimedResourceNamed(name)
		if err == nil {
			c.skipAtZero[r] = true
		}
		return err
	})
}

func reclaimedResourceNamed(name string) (sample.Resource, error) {
	for _, r := range sample.Resources() {
		if qos.CurrentName(v1.ResourceName(name)) == r.Reclaimed() {
			return r, nil
		}
	}
	return 0, fmt.Errorf("the resource must be %s or %s", qos.ReclaimedMilliCPU, qos.ReclaimedMemory)
}

// reclaimedResource takes capacity back when online pods have needed it for a
// whole window. It goes by the mean of measured use and not by the offer, so a
// spike or a new pod's request stops lending but evicts nobody.
type reclaimedResource struct {
	reclaimedResourceConfig
	policy capacity.Policy

	since    time.Time
	history  []pastUse
	supply   sample.Amount
	exceeded [2]sample.Streak
}

type pastUse struct {
	at      time.Time
	used    sample.Amount
	inDoubt bool
}

func (p *reclaimedResource) observe(s *sample.Sample) {
	if p.since.IsZero() {
		p.since = s.Taken
	}
	p.history = slices.DeleteFunc(p.history, func(u pastUse) bool { return s.Taken.Sub(u.at) > p.policy.Window })
	p.history = append(p.history, pastUse{at: s.Taken, used: s.Used, inDoubt: s.UsedInDoubt})

	mean, known := p.meanUse()
	known = known && !s.UsedInDoubt && s.Taken.Sub(p.since) >= p.policy.Window
	p.supply = p.policy.Budget(s.Allocatable).Minus(mean)
	borrowed := sample.Borrowed(s.Pods)
	for _, r := range sample.Resources() {
		p.exceeded[r].Observe(known && s.Allocatable[r] > 0 && p.exceeds(r, borrowed), s.Taken)
	}
}

// meanUse leaves out the samples in doubt, and is unknown if they are most of the window.
func (p *reclaimedResource) meanUse() (mean sample.Amount, known bool) {
	var sum sample.Amount
	var count int64
	for _, use := range p.history {
		if !use.inDoubt {
			sum, count = sum.Plus(use.used), count+1
		}
	}
	if 2*count < int64(len(p.history)) {
		return sample.Amount{}, false
	}
	return sample.Amount{sample.CPU: sum[sample.CPU] / count, sample.Memory: sum[sample.Memory] / count}, true
}

func (p *reclaimedResource) exceeds(r sample.Resource, borrowed sample.Amount) bool {
	if p.supply[r] == 0 && p.skipAtZero[r] {
		return false
	}
	return float64(borrowed[r]) > p.threshold[r]*float64(p.supply[r])
}

func (p *reclaimedResource) judge(situation eviction.Situation) eviction.Verdict {
	// A pod may have left since the sample.
	borrowed := sample.Borrowed(situation.Pods)
	var verdict eviction.Verdict
	for _, r := range []sample.Resource{sample.Memory, sample.CPU} {
		if len(verdict.Nominations) == 0 && p.exceeded[r].AtLeast(p.tolerance) && p.exceeds(r, borrowed) {
			verdict = relief{
				why:                   fmt.Sprintf("pods request %d of %s, more than %g times the %d that is idle", borrowed[r], r.Reclaimed(), p.threshold[r], p.supply[r]),
				measure:               borrowedOf(r),
				reclaimedGraceSeconds: p.graceSeconds,
			}.verdict(situation)
		}
	}
	return verdict
}
