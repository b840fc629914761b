// Package service is a multi-threaded service together with its clients, so that no network blurs what the CPUs do.
package service

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A Load is open-loop: requests arrive at random times, whether or not earlier ones are done.
type Load struct {
	Threads   int
	PerSecond float64
	// Steps is the Work of one request.
	Steps    int
	Duration time.Duration
	// Seed fixes the times of arrival.
	Seed uint64
}

// A Result has the times from a request's arrival to its end.
type Result struct{ P50, P99 time.Duration }

var sink atomic.Uint64

// Work keeps a CPU busy. It touches no memory.
func Work(steps int) {
	x := uint64(1)
	for range steps {
		x = x*6364136223846793005 + 1442695040888963407
	}
	sink.Store(x)
}

// Serve runs the load. Each free thread sleeps in the kernel until the next request that nobody has taken.
func (l Load) Serve() Result {
	var arrivals []time.Duration
	random := rand.New(rand.NewPCG(l.Seed, 0))
	for at := time.Duration(0); at < l.Duration; {
		at += time.Duration(random.ExpFloat64() / l.PerSecond * float64(time.Second))
		arrivals = append(arrivals, at)
	}

	runtime.GOMAXPROCS(l.Threads + 1)
	latencies, start := make([]time.Duration, len(arrivals)), time.Now()
	var taken atomic.Int64
	var threads sync.WaitGroup
	for range l.Threads {
		threads.Go(func() {
			runtime.LockOSThread()
			for i := int(taken.Add(1)) - 1; i < len(arrivals); i = int(taken.Add(1)) - 1 {
				sleepUntil(start.Add(arrivals[i]))
				Work(l.Steps)
				latencies[i] = time.Since(start) - arrivals[i]
			}
		})
	}
	threads.Wait()
	slices.Sort(latencies)
	return Result{P50: latencies[len(latencies)/2], P99: latencies[len(latencies)*99/100]}
}

// sleepUntil avoids Go's timers, which are late by up to a millisecond.
func sleepUntil(t time.Time) {
	for left := time.Until(t); left > 0; left = time.Until(t) {
		_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(int64(left)))) // It sleeps again after a signal.
	}
}
