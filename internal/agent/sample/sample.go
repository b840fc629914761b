// Package sample is the vocabulary between measuring and deciding. It turns
// consecutive readings of the kernel's counters into samples of what a node
// and its pods use, and touches neither a file nor a clock.
package sample

import (
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// freshPeriods is for how many sample periods a sample describes the present.
const freshPeriods = 3

var (
	// ErrFirstReading means that there is no recent reading to compare with.
	ErrFirstReading = errors.New("waiting for a second reading")
	// ErrCPUCounter means that the node's CPU counter cannot be right.
	ErrCPUCounter = errors.New("the CPU counter fell, or rose faster than the node's CPUs allow")
)

// Sample is what a node used between two readings. It is never changed.
type Sample struct {
	Taken time.Time
	// FreshFor is how long after Taken decisions may rest on the sample.
	FreshFor time.Duration
	// Resumed marks the first sample after a start or a gap. Nothing is known
	// to have held up to it, so timers start again.
	Resumed bool

	Capacity, Allocatable resources.Amounts
	Host                  Host
	// Pods are the node's active pods.
	Pods []*Pod

	// System is what runs outside the measured pods.
	System resources.Amounts
	// Used is System and the measured online pods: all that is not lent.
	Used resources.Amounts
	// UsedIsIncomplete is set when a running reclaimed pod could not be read. Its
	// use then passes for the system's, which is no ground for an eviction.
	UsedIsIncomplete bool
	// CPUShare is the percentage of their CPU limits that reclaimed pods were allowed, or 0 if it is unknown.
	CPUShare int64
}

// Fresh reports whether s exists and still describes the present.
func (s *Sample) Fresh(now time.Time) bool {
	return s != nil && !now.Before(s.Taken) && now.Sub(s.Taken) <= s.FreshFor
}

// Series turns readings, taken every Period, into samples.
type Series struct {
	Period time.Duration

	last     *Reading
	unbroken bool
	// running holds the pods that were Running at the last reading.
	running sets.Set[types.UID]
}

// Miss records that a reading could not be taken.
func (se *Series) Miss() { se.unbroken = false }

// Next returns the sample that ends with reading. It takes over pods, the
// node's active pods, and sets the Usage of those that it can measure.
func (se *Series) Next(reading *Reading, node *v1.Node, pods []*Pod) (*Sample, error) {
	s := &Sample{
		Taken:       reading.Taken,
		FreshFor:    freshPeriods * se.Period,
		Resumed:     !se.unbroken,
		Capacity:    resources.NativeAmounts(node.Status.Capacity),
		Allocatable: resources.NativeAmounts(node.Status.Allocatable),
		Host:        reading.Host,
		Pods:        pods,
	}
	last, wasRunning := se.last, se.running
	se.last, se.unbroken, se.running = reading, false, sets.New[types.UID]()
	for _, pod := range pods {
		if pod.Status.Phase == v1.PodRunning {
			se.running.Insert(pod.UID)
		}
	}
	if last == nil {
		return nil, ErrFirstReading
	}
	span := interval{elapsed: reading.Taken.Sub(last.Taken), capacityMilli: s.Capacity.MilliCPU}
	if span.elapsed <= 0 || span.elapsed > s.FreshFor {
		return nil, ErrFirstReading
	}
	nodeMilli, ok := span.cpuMilli(last.Host.CPUTime, reading.Host.CPUTime)
	if !ok {
		return nil, ErrCPUCounter
	}
	se.unbroken = true

	var measured, online resources.Amounts
	for _, pod := range pods {
		if !se.running.Has(pod.UID) {
			continue
		}
		before, readBefore := last.Cgroups[pod.UID]
		now, readNow := reading.Cgroups[pod.UID]
		milli, plausible := span.cpuMilli(before.CPUTime, now.CPUTime)
		if !readBefore || !readNow || !plausible {
			// A pod that starts or stops is unmeasured for a moment only.
			inPassing := !wasRunning.Has(pod.UID) || pod.Terminating()
			s.UsedIsIncomplete = s.UsedIsIncomplete || pod.Reclaimed && !inPassing
			continue
		}
		pod.Usage = &Usage{Amount: resources.Amounts{MilliCPU: milli, Memory: now.WorkingSet}, Cgroup: now}
		if before.CPUWait != nil && now.CPUWait != nil {
			pod.Usage.CPUPressure = min(max(0, 100*float64(*now.CPUWait-*before.CPUWait)/float64(span.elapsed)), 100)
		}
		measured = measured.Plus(pod.Usage.Amount)
		if !pod.Reclaimed {
			online = online.Plus(pod.Usage.Amount)
		}
	}
	host := reading.Host
	s.System = resources.Amounts{MilliCPU: nodeMilli, Memory: host.MemTotal - host.MemAvailable - host.Hugetlb}.Minus(measured)
	s.Used = s.System.Plus(online)
	return s, nil
}

// interval is the time between two readings of a node.
type interval struct {
	elapsed       time.Duration
	capacityMilli int64
}

// cpuMilli returns the mean use behind a counter's growth. A counter that was
// misread once falls and then leaps back, so both are refused. The bound is
// twice the node's CPUs because counters tick and files are read in turn.
func (i interval) cpuMilli(before, after time.Duration) (milli int64, plausible bool) {
	rate := float64(after-before) * 1000 / float64(i.elapsed)
	if rate < 0 || i.capacityMilli > 0 && rate > 2*float64(i.capacityMilli) {
		return 0, false
	}
	return int64(rate), true
}
