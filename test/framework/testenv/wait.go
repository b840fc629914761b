package testenv

import (
	"context"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Timeout is generous for a busy machine, yet well short of the five minutes
// after which the scheduler retries a pod anyway: a missed wake-up fails its test.
const Timeout = 30 * time.Second

// Eventually polls until check returns nil, or fails the test with its last error.
func (e *Env) Eventually(check func() error) {
	e.T.Helper()
	e.EventuallyWithin(Timeout, check)
}

// EventuallyWithin is Eventually with its own limit.
func (e *Env) EventuallyWithin(limit time.Duration, check func() error) {
	e.T.Helper()
	var last error
	err := wait.PollUntilContextTimeout(e.Ctx, 40*time.Millisecond, limit, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	if err != nil {
		e.T.Fatalf("after %s: %v", limit, last)
	}
}

// WaitBound waits until the pod is bound, and returns its node.
func (e *Env) WaitBound(pod *v1.Pod) (node string) {
	e.T.Helper()
	e.Eventually(func() error {
		current := e.Current(pod)
		if node = current.Spec.NodeName; node == "" {
			return fmt.Errorf("pod %s is not bound: %q", pod.Name, Unschedulable(current))
		}
		return nil
	})
	return node
}

// WaitRejected waits until the scheduler has turned the pod down with a message
// that holds all these parts, and returns the message. A binding fails the test.
func (e *Env) WaitRejected(pod *v1.Pod, parts ...string) (message string) {
	e.T.Helper()
	e.Eventually(func() error {
		current := e.Current(pod)
		if current.Spec.NodeName != "" {
			e.T.Fatalf("pod %s was bound to %s; want it to wait with %q", pod.Name, current.Spec.NodeName, parts)
		}
		if message = Unschedulable(current); message == "" || !containsAll(message, parts) {
			return fmt.Errorf("pod %s waits with %q, want %q", pod.Name, message, parts)
		}
		return nil
	})
	return message
}

// Unschedulable returns why the scheduler last turned the pod down, or "".
func Unschedulable(pod *v1.Pod) string {
	if _, c := podutil.GetPodCondition(&pod.Status, v1.PodScheduled); c != nil && c.Status == v1.ConditionFalse {
		return c.Message
	}
	return ""
}

// Events returns the events with that reason about an object.
func (e *Env) Events(object metav1.Object, reason string) []v1.Event {
	e.T.Helper()
	events, err := e.Client.CoreV1().Events(metav1.NamespaceAll).List(e.Ctx, metav1.ListOptions{
		FieldSelector: "involvedObject.uid=" + string(object.GetUID()) + ",reason=" + reason,
	})
	e.Must(err)
	return events.Items
}

// WaitEvent waits for an event about the object whose message holds all these parts.
func (e *Env) WaitEvent(object metav1.Object, reason string, parts ...string) {
	e.T.Helper()
	e.Eventually(func() error {
		var seen []string
		for _, event := range e.Events(object, reason) {
			if containsAll(event.Message, parts) {
				return nil
			}
			seen = append(seen, event.Message)
		}
		return fmt.Errorf("%s has the %s events %q, want one with %q", object.GetName(), reason, seen, parts)
	})
}

// WaitLog waits for a line of a program's log that holds all these parts, and returns it.
func (e *Env) WaitLog(program interface{ Log() string }, parts ...string) (found string) {
	e.T.Helper()
	e.Eventually(func() error {
		for line := range strings.Lines(program.Log()) {
			if containsAll(line, parts) {
				found = line
				return nil
			}
		}
		return fmt.Errorf("no line of the log has %q", parts)
	})
	return found
}

func containsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}
