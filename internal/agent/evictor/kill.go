package evictor

import (
	"context"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/ebb-scheduler/ebb/internal/agent/eviction"
	"github.com/ebb-scheduler/ebb/internal/agent/metrics"
)

// evict makes one attempt, and records how it went.
func (m *Manager) evict(ctx context.Context, victim eviction.Victim) {
	pod, plugin := victim.Pod, victim.Sources[0].Name
	logger := klog.FromContext(ctx).WithValues("pod", klog.KObj(pod), "plugin", plugin, "reason", victim.Reason)
	switch err := m.kill(ctx, victim); {
	case err == nil:
		m.ledger.Evicted(victim, m.Clock.Now())
		m.Metrics.CountEviction(plugin, pod, metrics.Evicted)
		m.Events.Eventf(pod.Pod, v1.EventTypeNormal, "EvictCreated", "Evicted by %s: %s", plugin, victim.Reason)
		logger.Info("Evicted pod", "graceSeconds", victim.GraceSeconds)
	case apierrors.IsNotFound(err):
		m.ledger.Gone(victim, m.Clock.Now())
	case ctx.Err() == nil:
		result := metrics.Failed
		if apierrors.IsTooManyRequests(err) {
			result = metrics.Blocked
		}
		m.ledger.Refused(victim, m.Clock.Now())
		m.Metrics.CountEviction(plugin, pod, result)
		m.Events.Eventf(pod.Pod, v1.EventTypeWarning, "EvictFailed", "Could not be evicted by %s (%s): %v", plugin, victim.Reason, err)
		logger.Error(err, "Could not evict pod")
	}
}

func (m *Manager) kill(ctx context.Context, victim eviction.Victim) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	pod := victim.Pod
	// The name may since have passed to a replacement pod.
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	options.GracePeriodSeconds = &victim.GraceSeconds

	request := m.Client.RESTClient().Post().SubResource("eviction").
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options})
	if m.config.bypassBudgets {
		request = m.Client.RESTClient().Delete().Body(options)
	}
	// The typed client would sit out a budget's Retry-After, while another pod could go.
	return request.Namespace(pod.Namespace).Resource("pods").Name(pod.Name).MaxRetries(0).Do(ctx).Error()
}
