package preemption

import (
	"errors"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/ebb-scheduler/ebb/internal/preempt/planner"
)

var (
	victimsTotal = counter("preemption_victims_total",
		"Pods preempted, by their QoS level.", "qos_level")
	refusalsTotal = counter("preemption_refusals_total",
		"Times that a search for victims spared a pod, by the checker or rule that refused it.", "checker")
	evictionsRefusedTotal = counter("preemption_evictions_refused_total",
		"Evictions and deletes of victims that the API server refused, by HTTP status. A full PodDisruptionBudget gives 429.", "code")

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(victimsTotal, refusalsTotal, evictionsRefusedTotal) })
)

func counter(name, help, label string) *metrics.CounterVec {
	return metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: "ebb", Subsystem: "scheduler", Name: name, Help: help, StabilityLevel: metrics.ALPHA,
	}, []string{label})
}

func countRefusals(plan *planner.Plan) {
	counts := map[string]float64{}
	for _, outcome := range plan.Outcomes {
		for _, refusal := range outcome.Refusals {
			counts[refusal.Rule]++
		}
	}
	for rule, count := range counts {
		refusalsTotal.WithLabelValues(rule).Add(count)
	}
}

func countRefusedEviction(err error) {
	if code := statusCode(err); code != 0 {
		evictionsRefusedTotal.WithLabelValues(strconv.Itoa(code)).Inc()
	}
}

// statusCode returns the HTTP status of an API error, or 0 if no answer came.
func statusCode(err error) int {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return int(answer.Status().Code)
	}
	return 0
}
