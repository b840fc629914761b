package numa

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ebb-scheduler/ebb/internal/model/report"
)

// The two searches skip most sets. These tests try every one.

func randomRow(r *rand.Rand, zones int, scale int64) row {
	amounts := make(row, zones)
	for z := range amounts {
		amounts[z] = r.Int64N(5) * scale
		if r.IntN(3) == 0 {
			amounts[z] += r.Int64N(scale)
		}
	}
	return amounts
}

func TestLowestIsTheFirstOfAllSets(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	found := 0
	for range 20000 {
		zones := 1 + r.IntN(9)
		size := 1 + r.IntN(zones)
		among, forced := below(zones)&zoneSet(r.Uint64()|r.Uint64()|r.Uint64()), below(zones)&zoneSet(r.Uint64()&r.Uint64()&r.Uint64())
		needs := make([]need, r.IntN(4))
		for i := range needs {
			needs[i] = need{randomRow(r, zones, 10), r.Int64N(int64(size) * 35)}
		}
		var want zoneSet
		for s := below(zones); s > 0; s-- {
			if s.size() == size && among.includes(s) && s.includes(forced) && covers(s, needs) {
				want = s
			}
		}
		if got := lowest(needs, size, among, forced); got != want {
			t.Fatalf("needs %v, size %d, among %b, forced %b: got %b, want %b", needs, size, among, forced, got, want)
		}
		found += min(want.size(), 1)
	}
	if found < 2000 {
		t.Errorf("only %d cases had an answer", found)
	}
}

func TestLeastOfSetsIsTheLeastOfAllSets(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 10000 {
		zones := 2 + r.IntN(7)
		size := 2 + r.IntN(zones-1)
		terms := make([]term, 1+r.IntN(3))
		for i := range terms {
			tm := term{unit: 1, weight: 1 + r.Int64N(2)*r.Int64N(200), free: randomRow(r, zones, 1000)}
			if i == 0 {
				tm.unit = milliPerCPU
			}
			tm.request = r.Int64N(int64(size)*3500) * min(r.Int64N(10), 1)
			tm.units = tm.roundUp(tm.request)
			terms[i] = tm
		}
		for _, strategy := range []Strategy{LeastAllocated, MostAllocated, BalancedAllocation} {
			var want int64
			free := make([]int64, len(terms))
			for s := below(zones); s > 0; s-- {
				if s.size() == size {
					for i := range terms {
						free[i] = terms[i].free.sum(s)
					}
					want = leastNonZero(want, strategy.score(terms, free))
				}
			}
			if got := strategy.leastOfSets(terms, zones, size); got != want {
				t.Fatalf("strategy %d, size %d, terms %+v: got %d, want %d", strategy, size, terms, got, want)
			}
		}
	}
}

// BenchmarkEightOfSixteenZones sets the searches beside one pass over every set.
// No two zones are alike, and three are in use.
func BenchmarkEightOfSixteenZones(b *testing.B) {
	const zones, size = report.MaxZonesForSets, 8
	cpus, memory := make(row, zones), make(row, zones)
	for z := 3; z < zones; z++ {
		cpus[z], memory[z] = 8000, 32<<30-int64(z*z)<<20
	}
	needs := []need{{cpus, 60000}, {memory, 200 << 30}}
	terms := []term{{request: 60000, units: 60, unit: milliPerCPU, weight: 1, free: cpus}, {request: 200 << 30, units: 200 << 30, unit: 1, weight: 1, free: memory}}

	b.Run("every set", func(b *testing.B) {
		for b.Loop() {
			for s := below(zones); s > 0; s-- {
				_ = s.size() == size && covers(s, needs)
			}
		}
	})
	b.Run("filter", func(b *testing.B) {
		for b.Loop() {
			lowest(needs, size, below(zones), 0)
		}
	})
	b.Run("filter, two needs at odds", func(b *testing.B) {
		rising, falling := make(row, zones), make(row, zones)
		for z := range zones {
			rising[z], falling[z] = int64(z), int64(zones-1-z)
		}
		for b.Loop() {
			lowest([]need{{rising, 61}, {falling, 60}}, size, below(zones), 0)
		}
	})
	for _, strategy := range []Strategy{LeastAllocated, MostAllocated, BalancedAllocation} {
		b.Run(fmt.Sprint("score/strategy=", strategy), func(b *testing.B) {
			for b.Loop() {
				strategy.leastOfSets(terms, zones, size)
			}
		})
	}
}
