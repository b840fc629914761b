// Package chaos inflicts seeded faults on a cluster, and runs the controllers that react to them.
package chaos

import (
	"context"
	"sync"
	"time"

	"k8s.io/klog/v2"
)

// A Fault is over when Inflict returns.
type Fault struct {
	Name    string
	Inflict func(Dice)
}

// A Track is faults that come one at a time, in shuffled rounds. Tracks run side by side.
type Track struct {
	Name   string
	Faults []Fault
	// Pause returns the time before a fault of that round, which counts from 0.
	Pause func(d Dice, round int) time.Duration
	// Over, if set, ends the track. The first round is always finished.
	Over func(round int) bool
}

// A Driver is safe for concurrent use. Its tracks end with its context.
type Driver struct {
	ctx    context.Context
	seed   uint64
	logger klog.Logger
	tracks sync.WaitGroup

	mu     sync.Mutex
	counts map[string]int
}

// NewDriver returns a driver that logs each fault.
func NewDriver(ctx context.Context, logger klog.Logger, seed uint64) *Driver {
	return &Driver{ctx: ctx, seed: seed, logger: logger, counts: map[string]int{}}
}

// Start plays a track in the background.
func (d *Driver) Start(t Track) { d.tracks.Go(func() { d.play(t) }) }

func (d *Driver) play(t Track) {
	dice := NewDice(d.seed, t.Name)
	for round := 0; ; round++ {
		for _, i := range dice.Perm(len(t.Faults)) {
			for until := time.Now().Add(t.Pause(dice, round)); ; time.Sleep(min(time.Until(until), 200*time.Millisecond)) {
				if d.ctx.Err() != nil || round > 0 && t.Over != nil && t.Over(round) {
					return
				}
				if !time.Now().Before(until) {
					break
				}
			}
			d.inflict(t.Faults[i], dice)
		}
	}
}

// Inflict is for a fault that must strike at one step of a test.
func (d *Driver) Inflict(f Fault) { d.inflict(f, NewDice(d.seed, f.Name)) }

func (d *Driver) inflict(f Fault, dice Dice) {
	d.logger.Info("Fault begins", "fault", f.Name)
	f.Inflict(dice)
	d.logger.Info("Fault ends", "fault", f.Name)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.counts[f.Name]++
}

// Wait returns how often each fault came, once all tracks have ended.
func (d *Driver) Wait() map[string]int {
	d.tracks.Wait()
	return d.counts
}
