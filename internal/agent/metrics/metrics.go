// Package metrics declares the agent's Prometheus metrics.
package metrics

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

// Result is how an eviction ended.
type Result string

// The results of evictions.
const (
	Evicted Result = "evicted"
	// Blocked is by a PodDisruptionBudget.
	Blocked Result = "blocked"
	Failed  Result = "failed"
	DryRun  Result = "dry_run"
)

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// Metrics are those of one agent.
type Metrics struct {
	Registry *prometheus.Registry

	ReclaimedAllocatable *prometheus.GaugeVec
	ThresholdMet         *prometheus.GaugeVec
	EvictionStalled      *prometheus.GaugeVec
	PluginErrors         *prometheus.CounterVec
	PluginRegistrations  *prometheus.CounterVec

	evictions *prometheus.CounterVec
	podLabels []string
}

// New returns metrics that count evictions by these pod labels too. sampleAge returns seconds.
func New(podLabels []string, sampleAge func() float64) (*Metrics, error) {
	evictionLabels := []string{"plugin", "qos", "result"}
	for _, key := range podLabels {
		label := "pod_" + notAlphanumeric.ReplaceAllString(key, "_")
		if slices.Contains(evictionLabels, label) {
			return nil, fmt.Errorf("two keys would both be the metric label %s", label)
		}
		evictionLabels = append(evictionLabels, label)
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("ebb_agent_", registry))
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "sample_age_seconds", Help: "Time since the last complete sample, or since the start if there is none."}, sampleAge)
	return &Metrics{
		Registry:             registry,
		ReclaimedAllocatable: gauge("reclaimed_allocatable", "The published offer, in millicores or bytes.", "resource"),
		ThresholdMet:         gauge("threshold_met", "A plugin's threshold: 0 not met, 1 soft, 2 hard.", "plugin"),
		EvictionStalled:      gauge("eviction_stalled", "1 while a plugin needs a victim and no pod may go.", "plugin"),
		PluginErrors:         counter("plugin_errors_total", "Rounds in which a plugin failed, timed out or gave an invalid answer.", "plugin"),
		PluginRegistrations:  counter("plugin_registrations_total", "Attempts to register an out-of-tree plugin: registered, refused or failed.", "plugin", "result"),
		evictions:            counter("evictions_total", "Attempts to evict a pod: evicted, blocked, failed or dry_run.", evictionLabels...),
		podLabels:            podLabels,
	}, nil
}

// CountEviction counts one attempt.
func (m *Metrics) CountEviction(plugin string, pod *sample.Pod, result Result) {
	values := []string{plugin, string(pod.Level), string(result)}
	for _, key := range m.podLabels {
		values = append(values, pod.Labels[key])
	}
	m.evictions.WithLabelValues(values...).Inc()
}
