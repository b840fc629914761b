package gangs

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"
)

// A cause is a kind of reason for rejecting a gang.
type cause string

const (
	causeNoRoom     cause = "no_room"
	causeTimeout    cause = "timeout"
	causeMemberLost cause = "member_lost"
	causePreempted  cause = "preempted"
)

var (
	rejectionsTotal = metrics.NewCounterVec(&metrics.CounterOpts{
		Namespace: "ebb", Subsystem: "scheduler", Name: "gang_rejections_total", StabilityLevel: metrics.ALPHA,
		Help: "Attempts of a gang to start that were given up, by cause.",
	}, []string{"cause"})

	registerMetrics = sync.OnceFunc(func() { legacyregistry.MustRegister(rejectionsTotal) })
)
