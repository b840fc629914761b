package numa

import (
	"cmp"
	"math"
	"slices"

	"github.com/ebb-scheduler/ebb/internal/model/report"
)

// leastOfSets returns the least non-zero score among all sets of a size.
//
// Sixteen zones have 12,870 sets of eight, but few distinct scores, as zones
// are alike and scores are whole numbers. So it leaves any branch whose range
// of free amounts cannot beat the least score found so far.
func (s Strategy) leastOfSets(terms []term, zones, size int) int64 {
	var orderBuffer [report.MaxZonesForSets]int
	search := scoreSearch{strategy: s, terms: terms, order: orderBuffer[:zones]}
	for z := range search.order {
		search.order[z] = z
	}
	// Alike zones become neighbours, and used ones come first: once those are
	// decided the ranges are narrow.
	slices.SortFunc(search.order, search.compare)
	return search.least(0, 0, size, 0)
}

type scoreSearch struct {
	strategy Strategy
	terms    []term
	order    []int
}

func (s *scoreSearch) compare(a, b int) int {
	usedA, usedB, byAmount := 0, 0, 0
	for i := range s.terms {
		freeA, freeB := s.terms[i].freeIn(a), s.terms[i].freeIn(b)
		if freeA == 0 {
			usedA++
		}
		if freeB == 0 {
			usedB++
		}
		byAmount = cmp.Or(byAmount, cmp.Compare(freeA, freeB))
	}
	return cmp.Or(cmp.Compare(usedB, usedA), byAmount)
}

// least improves on best by adding missing zones from order[next:] to chosen.
func (s *scoreSearch) least(chosen zoneSet, next, missing int, best int64) int64 {
	if len(s.order)-next < missing {
		return best
	}
	var lowBuffer, highBuffer [fewResources]int64
	low, high := lowBuffer[:0], highBuffer[:0]
	for i := range s.terms {
		least, most := s.terms[i].freeRange(chosen, s.order[next:], missing)
		low, high = append(low, least), append(high, most)
	}
	if slices.Equal(low, high) {
		return leastNonZero(best, s.strategy.score(s.terms, low))
	}
	if floor := s.strategy.floor(s.terms, low, high); leastNonZero(best, floor) == best {
		return best
	}

	zone := s.order[next]
	best = s.least(chosen|only(zone), next+1, missing-1, best)
	// Passing over a zone for its twin would only repeat those sets.
	for next < len(s.order) && s.compare(zone, s.order[next]) == 0 {
		next++
	}
	return s.least(chosen, next, missing, best)
}

// freeRange returns the least and most that chosen can have free with missing
// more of the open zones.
func (t *term) freeRange(chosen zoneSet, open []int, missing int) (least, most int64) {
	for z := range chosen.zones() {
		least += t.freeIn(z)
	}
	most = least
	var buffer [report.MaxZonesForSets]int64
	amounts := buffer[:len(open)]
	for i, z := range open {
		amounts[i] = t.freeIn(z)
	}
	slices.Sort(amounts)
	for i := range missing {
		least += amounts[i]
		most += amounts[len(amounts)-1-i]
	}
	return least, most
}

// floor returns a score that no candidate with free amounts in the ranges
// goes below, unless it scores 0. It is 0 if they all do.
func (s Strategy) floor(terms []term, low, high []int64) int64 {
	if s == BalancedAllocation {
		return balanceFloor(terms, low, high)
	}
	var sure, weights int64
	// If no resource is sure to score, then at least one has to.
	var cheapest int64
	for i := range terms {
		t := &terms[i]
		weights += t.weight
		if high[i] == 0 || high[i] < t.request {
			continue
		}
		worst := high[i]
		if s == LeastAllocated {
			worst = max(low[i], t.request)
		}
		score := s.scoreResource(t, worst) * t.weight
		if low[i] > 0 && low[i] >= t.request {
			sure += score
		}
		if s == MostAllocated || s.scoreResource(t, high[i]) > 0 {
			cheapest = leastNonZero(cheapest, max(score, 1))
		}
	}
	if cheapest == 0 {
		return 0
	}
	return max(sure/weights, cheapest/weights, 1)
}

// balanceFloor uses that the variance is a sum over pairs of fractions, and
// takes each pair as far apart as the ranges allow.
func balanceFloor(terms []term, low, high []int64) int64 {
	var leastBuffer, mostBuffer [fewResources]float64
	least, most := leastBuffer[:0], mostBuffer[:0]
	for i := range terms {
		if low[i] > 0 && terms[i].fraction(high[i]) > 1 {
			return 0
		}
		least = append(least, min(terms[i].fraction(high[i]), 1))
		most = append(most, min(terms[i].fraction(low[i]), 1))
	}
	if len(terms) == 1 {
		return MaxScore
	}
	var squares float64
	for i := range terms {
		for j := range i {
			apart := max(most[i]-least[j], most[j]-least[i])
			squares += apart * apart
		}
	}
	const roundingError = 1e-9
	variance := squares / float64(len(terms)*(len(terms)-1))
	return max(int64(math.Floor((1-variance)*MaxScore-roundingError)), 1)
}
