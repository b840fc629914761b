package evictor

import (
	"context"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/internal/agent/eviction"
	"github.com/ebb-scheduler/ebb/internal/agent/remote"
)

// patience is how long a round waits for out-of-tree plugins, so that their
// victims are ranked with the others'. A later answer goes into a later round.
const patience = 250 * time.Millisecond

// question is the latest call to a plugin.
type question struct {
	// used is set once a round has taken the answer.
	used bool
	// done is closed once the fields below are set.
	done    chan struct{}
	verdict eviction.Verdict
	err     error
	took    time.Duration
}

func (q *question) answered() bool {
	select {
	case <-q.done:
		return true
	default:
		return false
	}
}

// askRemote returns the answers that are in. Each plugin has at most one question open.
func (m *Manager) askRemote(ctx context.Context, round *eviction.Round) []eviction.Answer {
	plugins := m.Registry.Plugins()
	m.forgetDropped(plugins)

	var awaited []*question
	for _, plugin := range plugins {
		last := m.questions[plugin]
		if last != nil && !last.used {
			continue
		}
		q := &question{done: make(chan struct{})}
		m.questions[plugin] = q
		situation, asked := round.Situation(plugin.Source), m.Clock.Now()
		go func() {
			defer close(q.done)
			q.verdict, q.err = plugin.Ask(ctx, situation)
			q.took = m.Clock.Since(asked)
		}()
		// A plugin that was late last time is not waited for again.
		if last == nil || last.took <= patience {
			awaited = append(awaited, q)
		}
	}
	m.await(ctx, awaited)

	var answers []eviction.Answer
	for _, plugin := range plugins {
		if q := m.questions[plugin]; q.answered() {
			q.used = true
			answers = append(answers, eviction.Answer{Source: plugin.Source, Verdict: q.verdict})
			m.faults.Task(ctx, "ask plugin "+plugin.Source.Name, q.err)
			if failures := m.Metrics.PluginErrors.WithLabelValues(plugin.Source.Name); q.err != nil {
				failures.Inc()
			}
		}
	}
	return answers
}

func (m *Manager) await(ctx context.Context, questions []*question) {
	timer := m.Clock.NewTimer(patience)
	defer timer.Stop()
	for _, q := range questions {
		select {
		case <-q.done:
		case <-timer.C():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (m *Manager) forgetDropped(registered []*remote.Plugin) {
	for plugin := range m.questions {
		if !slices.Contains(registered, plugin) {
			delete(m.questions, plugin)
			delete(m.stalled, plugin.Source.Name)
			m.Metrics.ThresholdMet.DeleteLabelValues(plugin.Source.Name)
			m.Metrics.EvictionStalled.DeleteLabelValues(plugin.Source.Name)
		}
	}
}
