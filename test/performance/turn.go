package performance

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/invariants"
)

// A result is one scheduler's turn at a scene.
type result struct {
	pods int
	// elapsed and cpu cover the window, and peakBytes the life of the process.
	elapsed time.Duration
	usage
	counters
	outcome
}

// turn has a scheduler work through the queued pods, and checks what it did.
//
// The window opens when the scheduler takes the lease, with its caches full
// and the pods in its queue, so start-up is left out. It closes with the last
// event that the scheduler writes, so work that it puts off is counted.
func (s *stage) turn(ctx context.Context, c contender, profiles profiler) (r result, err error) {
	scheduler, err := s.startStandby(ctx, c)
	if err != nil {
		return r, err
	}
	defer scheduler.Kill()
	err = s.watching(ctx, scheduler, func(ctx context.Context, o *observer) error {
		if r, err = s.measure(ctx, c, scheduler, o, profiles, s.scene.churn); err != nil {
			return err
		}
		return s.check(ctx, o)
	})
	return r, err
}

// watching runs play with an observer, and cuts it short if the observer or the scheduler fails.
func (s *stage) watching(ctx context.Context, scheduler *cluster.Scheduler, play func(context.Context, *observer) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	o, err := s.observe(ctx, group)
	if err != nil {
		return err
	}
	group.Go(func() error {
		select {
		case <-scheduler.Exited():
			return fmt.Errorf("the scheduler ended with code %d:\n%s", scheduler.ExitCode(), scheduler.LogTail())
		case <-ctx.Done():
			return nil
		}
	})
	group.Go(func() error {
		err := play(ctx, o)
		if err == nil {
			cancel()
		}
		return err
	})
	return group.Wait()
}

func (s *stage) measure(ctx context.Context, c contender, scheduler *cluster.Scheduler, o *observer, profiles profiler, rates churn) (result, error) {
	if err := profiles.heap(ctx, scheduler, "heap-before"); err != nil {
		return result{}, err
	}
	before, err := usageOf(scheduler.Process)
	if err != nil {
		return result{}, err
	}

	var opened, closed time.Time
	var after usage
	decided, flushed := make(chan struct{}), make(chan struct{})
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return profiles.cpu(groupCtx, scheduler, flushed) })
	group.Go(func() (err error) {
		if opened, err = s.promote(groupCtx, scheduler); err != nil {
			return err
		}
		group.Go(func() error { return s.keepChanging(groupCtx, decided, c, rates) })
		if s.scene.autoscaled {
			group.Go(func() error { return s.autoscale(groupCtx, decided, o) })
		}
		if err := o.awaitDecisions(groupCtx); err != nil {
			return err
		}
		close(decided)
		if closed, err = o.awaitEvents(groupCtx); err != nil {
			return err
		}
		close(flushed)
		after, err = usageOf(scheduler.Process)
		return err
	})
	if err := group.Wait(); err != nil {
		return result{}, err
	}

	after.cpu -= before.cpu
	counted, err := countersOf(ctx, scheduler)
	r := result{pods: len(s.scene.queued), elapsed: closed.Sub(opened), usage: after, counters: counted, outcome: o.outcome()}
	return r, errors.Join(err, profiles.heap(ctx, scheduler, "heap"))
}

// check recounts the cluster through the API server, so that a scheduler cannot
// win by overfilling nodes or by turning down pods that fit.
func (s *stage) check(ctx context.Context, o *observer) error {
	if s.scene.noneFits {
		if did := o.outcome(); did.bound+did.victims > 0 {
			return fmt.Errorf("%d pods were bound and %d evicted, although none fits", did.bound, did.victims)
		}
		return nil
	}
	// Offers only ever fell below their first value, which is what no node may exceed.
	if s.scene.churn.offerUpdates > 0 {
		if err := s.store.rewind(ctx, s.loaded, nodeFolder, reportFolder); err != nil {
			return err
		}
	}
	var overlooked []string
	// A pod for which room appeared at the very end may still be backing off.
	err := wait.PollUntilContextTimeout(ctx, time.Second, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		count, err := invariants.Recount(ctx, s.client, s.Dynamic)
		if err != nil {
			return false, err
		}
		if overdrawn := count.Overdrawn(); len(overdrawn) > 0 {
			return false, fmt.Errorf("%d resources are over capacity: %s", len(overdrawn), overdrawn[0])
		}
		overlooked = count.Overlooked()
		return len(overlooked) == 0 && len(count.Waiting) == len(s.scene.queued)-o.outcome().bound, nil
	})
	if err != nil && len(overlooked) > 0 {
		return fmt.Errorf("%d pods wait although they fit, such as %s: %w", len(overlooked), overlooked[0], err)
	} else if err != nil {
		return fmt.Errorf("recount the cluster: %w", err)
	}
	return nil
}
