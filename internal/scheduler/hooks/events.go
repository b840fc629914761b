package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/tools/events"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/client-go/tools/reference"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	schedulerprofile "k8s.io/kubernetes/pkg/scheduler/profile"
)

const (
	// maxSenders bounds them where bindings have a high limit, or none.
	maxSenders = 1024
	// maxQueued events take about 12 MiB.
	maxQueued = 1 << 14

	reasonScheduled = "Scheduled"
)

var (
	droppedTotal = metrics.NewCounter(&metrics.CounterOpts{
		Namespace: "ebb", Subsystem: "scheduler", Name: "scheduled_events_dropped_total", StabilityLevel: metrics.ALPHA,
		Help: "Scheduled events that were given up, as the API server refused them or took them too slowly.",
	})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(droppedTotal) })
)

// scheduledEvents sends each bound pod's Scheduled event. Upstream's recorder would keep it
// for six minutes, in case it recurs, which it cannot. Slow events never slow scheduling.
type scheduledEvents struct {
	client eventsclient.EventsGetter
	queue  chan *eventsv1.Event
	// retry is upstream's, for an API server that cannot be reached.
	retry wait.Backoff
}

// startScheduledEvents returns a sender that keeps pace with that many bindings in flight,
// where 0 is any number. It stops with the context.
func startScheduledEvents(ctx context.Context, client eventsclient.EventsGetter, bindings int) *scheduledEvents {
	registerMetrics()
	e := &scheduledEvents{client: client, queue: make(chan *eventsv1.Event, maxQueued), retry: wait.Backoff{Duration: 10 * time.Second, Jitter: 0.25, Steps: 12}}
	for range min(cmp.Or(bindings, maxSenders), maxSenders) {
		go e.drain(ctx)
	}
	return e
}

func newRecorders(ctx context.Context, cc *appconfig.CompletedConfig, bindings int) (schedulerprofile.RecorderFactory, error) {
	// Like upstream's, this client has a rate limit of its own.
	client, err := eventsclient.NewForConfig(cc.KubeConfig)
	if err != nil {
		return nil, fmt.Errorf("build the client for events: %w", err)
	}
	scheduled := startScheduledEvents(ctx, client, bindings)
	return func(profile string) events.EventRecorderLogger {
		return scheduled.Recorder(profile, cc.EventBroadcaster.NewRecorder(profile))
	}, nil
}

func (e *scheduledEvents) drain(ctx context.Context) {
	for {
		select {
		case event := <-e.queue:
			if err := e.send(ctx, event); err != nil && ctx.Err() == nil {
				droppedTotal.Inc()
				klog.FromContext(ctx).Error(err, "Could not record that a pod was scheduled", "pod", klog.KRef(event.Namespace, event.Regarding.Name))
			}
		case <-ctx.Done():
			return
		}
	}
}

func (e *scheduledEvents) send(ctx context.Context, event *eventsv1.Event) (err error) {
	// It fails only if the last attempt has.
	_ = wait.ExponentialBackoffWithContext(ctx, e.retry, func(ctx context.Context) (bool, error) {
		_, err = e.client.Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
		_, answered := errors.AsType[*apierrors.StatusError](err)
		return err == nil || answered, nil
	})
	if apierrors.IsAlreadyExists(err) { // Only the answer to an earlier attempt was lost.
		return nil
	}
	return err
}

// Recorder returns a profile's recorder, which leaves all other events to rest.
func (e *scheduledEvents) Recorder(profile string, rest events.EventRecorderLogger) events.EventRecorderLogger {
	host, _ := os.Hostname() // It only tells replicas apart.
	return &recorder{EventRecorderLogger: rest, events: e, controller: profile, instance: profile + "-" + host}
}

type recorder struct {
	events.EventRecorderLogger
	events               *scheduledEvents
	controller, instance string
}

func (r *recorder) WithLogger(logger klog.Logger) events.EventRecorderLogger {
	logging := *r
	logging.EventRecorderLogger = r.EventRecorderLogger.WithLogger(logger)
	return &logging
}

func (r *recorder) Eventf(regarding, related runtime.Object, eventType, reason, action, note string, args ...any) {
	pod, isPod := regarding.(*v1.Pod)
	if reason != reasonScheduled || !isPod || related != nil {
		r.EventRecorderLogger.Eventf(regarding, related, eventType, reason, action, note, args...)
		return
	}
	ref, _ := reference.GetReference(scheme.Scheme, pod) // The scheme knows pods.
	now := time.Now()
	select {
	case r.events.queue <- &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: recordutil.GenerateEventName(pod.Name, now.UnixNano())},
		EventTime:  metav1.MicroTime{Time: now}, ReportingController: r.controller, ReportingInstance: r.instance,
		Type: eventType, Reason: reason, Action: action, Regarding: *ref, Note: fmt.Sprintf(note, args...),
	}:
	default:
		droppedTotal.Inc()
	}
}
