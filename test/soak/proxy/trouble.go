package proxy

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Trouble is what happens to a share of the requests.
type Trouble struct {
	Share float64
	// Delay is the longest that a request is held back. Watches stall for that long, again and again.
	Delay time.Duration
	// Refusal is the HTTP status of a request that never reaches the API server.
	Refusal int
	// LoseAnswers makes a write end in status 500 after it was carried out.
	LoseAnswers bool
}

// SetTrouble replaces the trouble. The zero value is none.
func (p *Proxy) SetTrouble(trouble Trouble) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trouble = trouble
}

// SetDown refuses all requests or none, as a load balancer does while its server is not ready.
func (p *Proxy) SetDown(down bool) { p.down.Store(down) }

// Hits counts the requests that met trouble, and the watches that were cut.
func (p *Proxy) Hits() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.hits
}

// CutWatches breaks off a share of the open watches.
func (p *Proxy) CutWatches(share float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cut := range p.watches {
		if p.rng.Float64() < share {
			p.hits++
			cut()
		}
	}
}

func (p *Proxy) track(watch *http.Request, cut context.CancelFunc) (untrack func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watches[watch] = cut
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, watch)
	}
}

// A fate is the trouble of one request.
type fate struct {
	delay      time.Duration
	refusal    int
	loseAnswer bool
}

func (p *Proxy) fateOf(r *http.Request) fate {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.trouble
	if p.rng.Float64() >= t.Share || t.LoseAnswers && r.Method == http.MethodGet {
		return fate{}
	}
	p.hits++
	return fate{delay: time.Duration(p.rng.Float64() * float64(t.Delay)), refusal: t.Refusal, loseAnswer: t.LoseAnswers}
}

// lagging is the body of a watch.
type lagging struct {
	io.ReadCloser
	proxy *Proxy
	// flowsUntil lets a backlog through, so that the lag does not add up.
	flowsUntil time.Time
}

func (l *lagging) Read(buffer []byte) (int, error) {
	n, err := l.ReadCloser.Read(buffer)
	l.proxy.mu.Lock()
	delay := l.proxy.trouble.Delay
	l.proxy.mu.Unlock()
	if delay > 0 && time.Now().After(l.flowsUntil) {
		time.Sleep(delay)
		l.flowsUntil = time.Now().Add(delay / 4)
	}
	return n, err
}
