package wakeup

import (
	"time"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
)

// hasSignature needs of equal signature are helped by the same changes.
type hasSignature interface{ Signature() string }

// A hintCache tries the log of one period on the waiting pods, and does no work twice.
type hintCache[T any] struct {
	log  changeLog
	hint func(change reports.Change, priority int32) func(T) bool
	// tests has for each priority an entry for each change, which is nil until it is needed.
	tests map[int32][]func(T) bool
	// reached is how far pods with signed needs got.
	reached map[start]int
}

type start struct {
	signature string
	priority  int32
	position  int
}

func (q *Requeuer[T]) hintCache(log changeLog, now time.Time) *hintCache[T] {
	hint := func(change reports.Change, priority int32) func(T) bool {
		if helps := q.hint(ReportEvent{change, now, q.remainingPods(change.New, priority)}); helps != nil {
			return helps
		}
		return func(T) bool { return false }
	}
	return &hintCache[T]{log: log, hint: hint, tests: map[int32][]func(T) bool{}, reached: map[start]int{}}
}

// advance moves the waiter to the first change that helps it, if there is one.
func (r *hintCache[T]) advance(waiter *waiter[T]) (helped bool) {
	if waiter.position == r.log.end() {
		return false
	}
	priority := corev1helpers.PodPriority(waiter.pod)
	if needs, ok := any(waiter.needs).(hasSignature); ok {
		if waiter.signature == "" {
			waiter.signature = needs.Signature()
		}
		from := start{waiter.signature, priority, waiter.position}
		position, known := r.reached[from]
		if !known {
			position = r.firstHelp(waiter, priority)
			r.reached[from] = position
		}
		waiter.position = position
	} else {
		waiter.position = r.firstHelp(waiter, priority)
	}
	return waiter.position < r.log.end()
}

// firstHelp returns the end of the log if no change from the waiter's place on helps it.
func (r *hintCache[T]) firstHelp(waiter *waiter[T], priority int32) int {
	if r.tests[priority] == nil {
		r.tests[priority] = make([]func(T) bool, len(r.log.changes))
	}
	tests := r.tests[priority]
	for i := waiter.position - r.log.first; i < len(tests); i++ {
		if tests[i] == nil {
			tests[i] = r.hint(r.log.changes[i], priority)
		}
		if tests[i](waiter.needs) {
			return r.log.first + i
		}
	}
	return r.log.end()
}
