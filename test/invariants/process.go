package invariants

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// What a process may keep beyond its starting level: idle connections, and caches of a bounded size such as the fast path's.
const (
	spareGoroutines = 20
	spareHeapShare  = 0.25
	spareHeapBytes  = 4 << 20
)

// A Footprint is what a process holds on to.
type Footprint struct {
	Goroutines int
	// HeapBytes were live at the last garbage collection.
	HeapBytes int64
	// Leader is true if it holds a lease, and so runs more than a standby does.
	Leader bool
}

func (f Footprint) String() string {
	return fmt.Sprintf("%d goroutines, %.1f MiB", f.Goroutines, float64(f.HeapBytes)/(1<<20))
}

// ReadFootprint reads a Go program's /metrics.
func ReadFootprint(metrics string) (Footprint, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(metrics))
	if err != nil {
		return Footprint{}, err
	}
	gauge := func(name string) (sum float64) {
		for _, series := range families[name].GetMetric() {
			sum += series.GetGauge().GetValue()
		}
		return sum
	}
	goroutines, goal, percent := gauge("go_goroutines"), gauge("go_memstats_next_gc_bytes"), gauge("go_gc_gogc_percent")
	if goroutines <= 0 || goal <= 0 || percent <= 0 {
		return Footprint{}, fmt.Errorf("the metrics give %v goroutines, a heap goal of %v and a GOGC of %v", goroutines, goal, percent)
	}
	return Footprint{Goroutines: int(goroutines), HeapBytes: int64(goal / (1 + percent/100)), Leader: gauge("leader_election_master_status") > 0}, nil
}

// Leaks compares a process with the one that had its role at the start.
func Leaks(role string, start, end Footprint) (found []Violation) {
	if end.Goroutines > start.Goroutines+spareGoroutines {
		found = append(found, violation(Leak, "the %s has %d goroutines, and began with %d", role, end.Goroutines, start.Goroutines))
	}
	if float64(end.HeapBytes) > float64(start.HeapBytes)*(1+spareHeapShare)+spareHeapBytes {
		found = append(found, violation(Leak, "the %s has a heap of %d bytes, and began with %d", role, end.HeapBytes, start.HeapBytes))
	}
	return found
}

var panicLine = regexp.MustCompile(`(?m)^(panic: |fatal error: |.*Observed a panic).*`)

// Panics finds a panic in a program's log, also one that it recovered from.
func Panics(of Replica, log string) []Violation {
	if line := panicLine.FindString(log); line != "" {
		return []Violation{violation(Crash, "%s: %.300s", of, line)}
	}
	return nil
}
