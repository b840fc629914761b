package preemption

import (
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// asyncCalls runs API calls for a pod off the scheduling goroutine, and keeps the
// pod out of the queue meanwhile, so that one attempt's calls end before the next's begin.
type asyncCalls struct {
	activate func(*v1.Pod)

	mu      sync.Mutex
	running map[types.UID]*asyncCall
}

type asyncCall struct {
	// held is true if the queue wanted the pod back during the call. No event
	// need follow, so the call's end must bring it back.
	held bool
}

// start runs work in the background. Work returns whether to retry the pod.
func (e *asyncCalls) start(pod *v1.Pod, work func() (retry bool)) {
	this := &asyncCall{}
	e.mu.Lock()
	e.running[pod.UID] = this
	e.mu.Unlock()

	go func() {
		retry := work()
		e.mu.Lock()
		if e.running[pod.UID] == this {
			delete(e.running, pod.UID)
		}
		retry = retry || this.held
		e.mu.Unlock()
		if retry {
			e.activate(pod)
		}
	}()
}

// hold reports whether the pod has a call running.
func (e *asyncCalls) hold(pod *v1.Pod) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	running, ok := e.running[pod.UID]
	if ok {
		running.held = true
	}
	return ok
}
