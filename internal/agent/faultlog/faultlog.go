// Package faultlog logs a lasting fault once, however often a loop meets it.
package faultlog

import (
	"context"
	"sync"

	"k8s.io/klog/v2"
)

// Log remembers what is failing. The zero value is ready, and safe for concurrent use.
type Log struct {
	mu      sync.Mutex
	failing map[string]string
}

// Task records the outcome of something that must work. It logs each new error, and the recovery.
func (l *Log) Task(ctx context.Context, task string, err error) {
	if ctx.Err() != nil {
		return // Shutting down is no fault.
	}
	switch before, failed := l.swap(task, err); {
	case err != nil && err.Error() != before:
		klog.FromContext(ctx).WithCallDepth(1).Error(err, "Task is failing", "task", task)
	case err == nil && failed:
		klog.FromContext(ctx).WithCallDepth(1).Info("Task works again", "task", task)
	}
}

// Optional records whether an input that the agent can do without was read.
func (l *Log) Optional(ctx context.Context, input string, err error) {
	if ctx.Err() != nil {
		return
	}
	switch _, failed := l.swap(input, err); {
	case err != nil && !failed:
		klog.FromContext(ctx).WithCallDepth(1).Info("Doing without an optional input", "input", input, "cause", err.Error())
	case err == nil && failed:
		klog.FromContext(ctx).WithCallDepth(1).Info("Optional input is back", "input", input)
	}
}

func (l *Log) swap(topic string, err error) (before string, failed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before, failed = l.failing[topic]
	delete(l.failing, topic)
	if err != nil {
		if l.failing == nil {
			l.failing = map[string]string{}
		}
		l.failing[topic] = err.Error()
	}
	return before, failed
}
