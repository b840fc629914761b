package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
)

// An Agent is an ebb-agent process.
type Agent struct {
	*Process
	metricsURL string
}

// LaunchAgent runs bin/ebb-agent and returns at once. The flags must point it at a simulated node.
func (c *Cluster) LaunchAgent(ctx context.Context, flags ...string) (*Agent, error) {
	program, programErr := Program(ctx, "bin/ebb-agent")
	port, portErr := FreePort()
	if err := errors.Join(programErr, portErr); err != nil {
		return nil, err
	}
	address := net.JoinHostPort(loopback, port)
	process, err := StartProcess(c.Dir, "ebb-agent", program, append(slices.Clone(flags), "--metrics-bind-address="+address)...)
	return &Agent{Process: process, metricsURL: "http://" + address + "/metrics"}, err
}

// Metrics returns the agent's metrics as text.
func (a *Agent) Metrics(ctx context.Context) (string, error) {
	return get(ctx, http.DefaultClient, a.metricsURL, "")
}
