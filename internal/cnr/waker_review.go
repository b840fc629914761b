package cnr

import (
	"time"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
)

// signed needs of equal signature are helped by the same changes.
type signed interface{ Signature() string }

// A review tries the log of one period on the waiting pods, and does no work twice.
type review[T any] struct {
	log   changeLog
	judge func(change Change, priority int32) func(T) bool
	// tests has for each priority an entry for each change, which is nil until it is needed.
	tests map[int32][]func(T) bool
	// reached is how far pods with signed needs got.
	reached map[start]int
}

type start struct {
	signature string
	priority  int32
	place     int
}

func (w *Waker[T]) review(log changeLog, now time.Time) *review[T] {
	judge := func(change Change, priority int32) func(T) bool {
		if helps := w.judge(Chance{change, now, w.stayers(change.New, priority)}); helps != nil {
			return helps
		}
		return func(T) bool { return false }
	}
	return &review[T]{log: log, judge: judge, tests: map[int32][]func(T) bool{}, reached: map[start]int{}}
}

// advance moves the waiter to the first change that helps it, if there is one.
func (r *review[T]) advance(waiter *waiter[T]) (helped bool) {
	if waiter.place == r.log.end() {
		return false
	}
	priority := corev1helpers.PodPriority(waiter.pod)
	if needs, ok := any(waiter.needs).(signed); ok {
		if waiter.signature == "" {
			waiter.signature = needs.Signature()
		}
		from := start{waiter.signature, priority, waiter.place}
		place, known := r.reached[from]
		if !known {
			place = r.firstHelp(waiter, priority)
			r.reached[from] = place
		}
		waiter.place = place
	} else {
		waiter.place = r.firstHelp(waiter, priority)
	}
	return waiter.place < r.log.end()
}

// firstHelp returns the end of the log if no change from the waiter's place on helps it.
func (r *review[T]) firstHelp(waiter *waiter[T], priority int32) int {
	if r.tests[priority] == nil {
		r.tests[priority] = make([]func(T) bool, len(r.log.changes))
	}
	tests := r.tests[priority]
	for i := waiter.place - r.log.first; i < len(tests); i++ {
		if tests[i] == nil {
			tests[i] = r.judge(r.log.changes[i], priority)
		}
		if tests[i](waiter.needs) {
			return r.log.first + i
		}
	}
	return r.log.end()
}
