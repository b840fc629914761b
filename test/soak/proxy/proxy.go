// Package proxy stands between ebb's programs and the API server, on loopback.
// It makes the connection as bad as it is told to, and says what passes.
package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/ebb-scheduler/ebb/test/invariants"
)

// An Observer is told what the programs do.
type Observer interface {
	Calling(invariants.Call)
	Succeeded(invariants.Call)
	Forbidden(from invariants.Replica, request string)
	Watching(to invariants.Replica, resource string, at time.Time) (closed func(at time.Time))
}

// A Proxy is safe for concurrent use.
type Proxy struct {
	target      *url.URL
	transport   http.RoundTripper
	certificate tls.Certificate
	observer    Observer
	down        atomic.Bool

	mu      sync.Mutex
	servers []*httptest.Server
	rng     *rand.Rand
	trouble Trouble
	hits    int
	watches map[*http.Request]context.CancelFunc
}

// New returns a proxy for the API server at target. The transport must add no credentials.
func New(target *url.URL, transport http.RoundTripper, certificate tls.Certificate, observer Observer, rng *rand.Rand) *Proxy {
	return &Proxy{target: target, transport: transport, certificate: certificate, observer: observer, rng: rng, watches: map[*http.Request]context.CancelFunc{}}
}

var quiet = log.New(io.Discard, "", 0)

// Listen returns a URL for one replica.
func (p *Proxy) Listen(replica invariants.Replica) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(replica, w, r) }))
	server.EnableHTTP2, server.TLS, server.Config.ErrorLog = true, &tls.Config{Certificates: []tls.Certificate{p.certificate}}, quiet
	server.StartTLS()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.servers = append(p.servers, server)
	return server.URL
}

// Close ends all connections. No call of Listen may follow.
func (p *Proxy) Close() {
	for _, server := range p.servers {
		server.CloseClientConnections()
		server.Close()
	}
}

var (
	requestInfos  = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	errAnswerLost = errors.New("the answer was lost")
)

func (p *Proxy) serve(from invariants.Replica, w http.ResponseWriter, r *http.Request) {
	info, err := requestInfos.NewRequestInfo(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	call := invariants.Call{From: from, Verb: verbOf(info), Pod: info.Name, At: time.Now()}
	if call.Verb != "" {
		p.observer.Calling(call)
	}
	fate := p.fateOf(r)
	select {
	case <-time.After(fate.delay):
	case <-r.Context().Done():
		return
	}
	if p.down.Load() {
		fate.refusal = http.StatusServiceUnavailable
	}
	if fate.refusal != 0 {
		refuse(w, fate.refusal)
		return
	}

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	inspect := func(response *http.Response) error {
		switch code := response.StatusCode; {
		case code == http.StatusForbidden:
			return p.inspectRefusal(from, response)
		case code >= http.StatusMultipleChoices:
		case info.Verb == "watch":
			closed, untrack := p.observer.Watching(from, info.Resource, time.Now()), p.track(r, cancel)
			context.AfterFunc(ctx, func() { closed(time.Now()); untrack() })
			response.Body = &lagging{ReadCloser: response.Body, proxy: p}
		case call.Verb != "":
			p.observer.Succeeded(call)
		}
		if fate.loseAnswer {
			return errAnswerLost
		}
		return nil
	}
	(&httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(p.target) },
		Transport: p.transport, ModifyResponse: inspect, ErrorLog: quiet,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { refuse(w, http.StatusInternalServerError) },
	}).ServeHTTP(w, r.WithContext(ctx))
}

func verbOf(info *request.RequestInfo) invariants.Verb {
	switch {
	case info.Resource != "pods":
		return ""
	case info.Subresource == "binding":
		return invariants.Bind
	case info.Subresource == "eviction":
		return invariants.Evict
	case info.Verb == "delete":
		return invariants.Delete
	default:
		return ""
	}
}

// inspectRefusal tells RBAC's refusals from others, such as that of a CRD that is being deleted.
func (p *Proxy) inspectRefusal(from invariants.Replica, response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.Contains(body, []byte("forbidden: User ")) {
		p.observer.Forbidden(from, response.Request.Method+" "+response.Request.URL.Path)
	}
	return err
}

func refuse(w http.ResponseWriter, code int) {
	if code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	http.Error(w, "injected by the soak's proxy", code)
}
