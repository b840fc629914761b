package manager

import (
	"context"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/internal/agent/eviction"
	"github.com/ebb-scheduler/ebb/internal/agent/eviction/remote"
)

// remoteTimeout is how long a round waits for out-of-tree plugins, so that their
// victims are ranked with the others'. A later answer goes into a later round.
const remoteTimeout = 250 * time.Millisecond

// pluginCall is the latest call to a plugin.
type pluginCall struct {
	// used is set once a round has taken the answer.
	used bool
	// done is closed once the fields below are set.
	done    chan struct{}
	verdict eviction.Verdict
	err     error
	took    time.Duration
}

func (q *pluginCall) answered() bool {
	select {
	case <-q.done:
		return true
	default:
		return false
	}
}

// askRemote returns the answers that are in. Each plugin has at most one call open.
func (m *Manager) askRemote(ctx context.Context, round *eviction.Round) []eviction.Answer {
	plugins := m.Registry.Plugins()
	m.forgetDropped(plugins)

	var awaited []*pluginCall
	for _, plugin := range plugins {
		last := m.calls[plugin]
		if last != nil && !last.used {
			continue
		}
		q := &pluginCall{done: make(chan struct{})}
		m.calls[plugin] = q
		situation, asked := round.Situation(plugin.Source), m.Clock.Now()
		go func() {
			defer close(q.done)
			q.verdict, q.err = plugin.Ask(ctx, situation)
			q.took = m.Clock.Since(asked)
		}()
		// A plugin that was late last time is not waited for again.
		if last == nil || last.took <= remoteTimeout {
			awaited = append(awaited, q)
		}
	}
	m.await(ctx, awaited)

	var answers []eviction.Answer
	for _, plugin := range plugins {
		if q := m.calls[plugin]; q.answered() {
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

func (m *Manager) await(ctx context.Context, calls []*pluginCall) {
	timer := m.Clock.NewTimer(remoteTimeout)
	defer timer.Stop()
	for _, q := range calls {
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
	for plugin := range m.calls {
		if !slices.Contains(registered, plugin) {
			delete(m.calls, plugin)
			delete(m.stalled, plugin.Source.Name)
			m.Metrics.ThresholdMet.DeleteLabelValues(plugin.Source.Name)
			m.Metrics.EvictionStalled.DeleteLabelValues(plugin.Source.Name)
		}
	}
}
