package agent

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Handler serves /metrics, /healthz for readiness and /livez for liveness. A
// restart would not mend an unreadable file, so /livez does not depend on samples.
func (a *Agent) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(a.metrics.Registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		switch latest := a.progress.Load(); {
		case latest.sample.Fresh(a.clock.Now()):
			fmt.Fprintln(w, "ok")
		case latest.err != nil:
			http.Error(w, "no fresh sample: "+latest.err.Error(), http.StatusServiceUnavailable)
		default:
			http.Error(w, "no fresh sample: reading the node's files takes too long", http.StatusServiceUnavailable)
		}
	})
	return mux
}

func (a *Agent) sampleAgeSeconds() float64 {
	if latest := a.progress.Load().sample; latest != nil {
		return a.clock.Since(latest.Taken).Seconds()
	}
	return a.clock.Since(a.started).Seconds()
}
