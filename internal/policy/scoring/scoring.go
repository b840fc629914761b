// Package scoring turns how full a node would be into a score from 0 to 100.
package scoring

import (
	"math"

	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

const maxScore = 100

// A Load is one resource of a node, with the pod on it.
type Load struct {
	Requested   int64 // from 0 to Allocatable
	Allocatable int64 // positive
	Weight      int64
}

// A Strategy ranks nodes by their allocation.
type Strategy struct {
	kind  schedulerconfig.ScoringStrategyType
	shape func(utilization int64) int64
}

// NewStrategy returns the strategy of a valid type. Only RequestedToCapacityRatio calls shape, which scores a utilization in percent.
func NewStrategy(kind schedulerconfig.ScoringStrategyType, shape func(utilization int64) int64) Strategy {
	return Strategy{kind: kind, shape: shape}
}

// Score returns the weighted mean of the resources' scores, or 0 for no resource.
func (s Strategy) Score(loads []Load) int64 {
	shaped := s.kind == schedulerconfig.RequestedToCapacityRatio
	var sum, weights int64
	for _, load := range loads {
		score := s.resourceScore(load)
		// As upstream, a shape leaves out what it scores 0, and rounds the mean.
		if shaped && score == 0 {
			continue
		}
		sum += score * load.Weight
		weights += load.Weight
	}
	switch {
	case weights == 0:
		return 0
	case shaped:
		return (2*sum + weights) / (2 * weights)
	default:
		return sum / weights
	}
}

func (s Strategy) resourceScore(load Load) int64 {
	switch s.kind {
	case schedulerconfig.MostAllocated:
		return resources.Percent(load.Requested, load.Allocatable)
	case schedulerconfig.RequestedToCapacityRatio:
		return s.shape(resources.Percent(load.Requested, load.Allocatable))
	default:
		return resources.Percent(load.Allocatable-load.Requested, load.Allocatable)
	}
}

// Balance is 100 when all resources are equally full, and falls with the
// standard deviation of how full they are. Weights play no part.
func Balance(loads []Load) int64 {
	var deviation float64
	switch len(loads) {
	case 0, 1:
	case 2:
		// The same value, without the rounding of a square root.
		deviation = math.Abs(loads[0].fraction()-loads[1].fraction()) / 2
	default:
		var sum, squares float64
		for _, load := range loads {
			sum += load.fraction()
		}
		mean := sum / float64(len(loads))
		for _, load := range loads {
			squares += (load.fraction() - mean) * (load.fraction() - mean)
		}
		deviation = math.Sqrt(squares / float64(len(loads)))
	}
	return int64((1 - deviation) * maxScore)
}

func (l Load) fraction() float64 {
	return float64(l.Requested) / float64(l.Allocatable)
}
