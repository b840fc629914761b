package performance

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// An observer follows what a scheduler writes, and as the kubelet removes its
// victims. It watches etcd, which costs the scheduler and the API server nothing.
type observer struct {
	stage *stage

	mu sync.Mutex
	// undecided are the queued pods that still need a node or, unless all fit, a refusal.
	undecided sets.Set[string]
	boundAt   map[string]time.Time
	// victims has each victim's budget, or "".
	victims map[string]string
	// announced counts Scheduled events.
	announced               int
	lastDecision, lastEvent time.Time
}

// observe follows the stage from now on, in the group, until the context ends.
func (s *stage) observe(ctx context.Context, group *errgroup.Group) (*observer, error) {
	revision, err := s.store.revision(ctx)
	if err != nil {
		return nil, err
	}
	o := &observer{stage: s, undecided: sets.New[string](), boundAt: map[string]time.Time{}, victims: map[string]string{}, lastDecision: time.Now()}
	for _, pod := range s.scene.queued {
		o.undecided.Insert(pod.Name)
	}
	for _, f := range []folder{podFolder, eventFolder} {
		changes := s.store.etcd.Watch(ctx, f.prefix, clientv3.WithPrefix(), clientv3.WithRev(revision+1), clientv3.WithFilterDelete())
		group.Go(func() error { return o.follow(ctx, changes) })
	}
	return o, nil
}

func (o *observer) follow(ctx context.Context, changes clientv3.WatchChan) error {
	for batch := range changes {
		if err := batch.Err(); err != nil && ctx.Err() == nil {
			return fmt.Errorf("watch etcd: %w", err)
		}
		for _, change := range batch.Events {
			object, err := runtime.Decode(codec, change.Kv.Value)
			if err != nil {
				return fmt.Errorf("decode %s: %w", change.Kv.Key, err)
			}
			switch object := object.(type) {
			case *v1.Event:
				o.noteEvent(object)
			case *v1.Pod:
				if isNewVictim := o.notePod(object); isNewVictim {
					err := o.stage.client.CoreV1().Pods(object.Namespace).Delete(ctx, object.Name, *metav1.NewDeleteOptions(0))
					if err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
						return fmt.Errorf("remove victim %s: %w", object.Name, err)
					}
				}
			}
		}
	}
	return nil
}

func (o *observer) noteEvent(event *v1.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lastEvent = time.Now()
	if event.Reason == "Scheduled" {
		o.announced++
	}
}

func (o *observer) notePod(pod *v1.Pod) (isNewVictim bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, verdict := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
	switch {
	case pod.DeletionTimestamp != nil:
		_, known := o.victims[pod.Name]
		o.victims[pod.Name] = pod.Labels[budgetLabel]
		return !known
	case strings.HasPrefix(pod.Name, runningPrefix):
	case pod.Spec.NodeName != "":
		if _, known := o.boundAt[pod.Name]; !known {
			o.boundAt[pod.Name] = time.Now()
		}
		o.decide(pod)
	case !o.stage.scene.allFit && verdict != nil && verdict.Reason == v1.PodReasonUnschedulable:
		o.decide(pod)
	}
	return false
}

func (o *observer) decide(pod *v1.Pod) {
	if o.undecided.Has(pod.Name) {
		o.undecided.Delete(pod.Name)
		o.lastDecision = time.Now()
	}
}

// until polls a condition on the observer, with its lock held.
func (o *observer) until(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextCancel(ctx, 50*time.Millisecond, true, func(context.Context) (bool, error) {
		o.mu.Lock()
		defer o.mu.Unlock()
		return done()
	})
}

// awaitDecisions returns once no queued pod is undecided.
func (o *observer) awaitDecisions(ctx context.Context) error {
	const stallTimeout = 2 * time.Minute
	return o.until(ctx, func() (bool, error) {
		if len(o.undecided) > 0 && time.Since(o.lastDecision) > stallTimeout {
			return false, fmt.Errorf("the scheduler has stalled with %d pods left, such as %s", len(o.undecided), o.undecided.UnsortedList()[0])
		}
		return len(o.undecided) == 0, nil
	})
}

// awaitEvents returns the time of the scheduler's last work, once every bound
// pod has its event and no more come. Upstream drops events when it is behind,
// so a long silence ends the wait too.
func (o *observer) awaitEvents(ctx context.Context) (last time.Time, err error) {
	err = o.until(ctx, func() (bool, error) {
		if last = o.lastDecision; o.lastEvent.After(last) {
			last = o.lastEvent
		}
		silence := time.Since(last)
		return silence > 10*time.Second || silence > 500*time.Millisecond && o.announced >= len(o.boundAt), nil
	})
	return last, err
}

// An outcome is what a scheduler did.
type outcome struct {
	bound, announced, victims, overBudget int
}

func (o *observer) outcome() outcome {
	o.mu.Lock()
	defer o.mu.Unlock()
	result := outcome{bound: len(o.boundAt), announced: o.announced, victims: len(o.victims)}
	taken := map[string]int{}
	for _, budget := range o.victims {
		if taken[budget]++; budget != "" && taken[budget] > budgetRoom {
			result.overBudget++
		}
	}
	return result
}
