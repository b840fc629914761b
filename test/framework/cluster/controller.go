package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
)

// A Controller is an ebb-controller process.
type Controller struct {
	*Process
	metricsURL, readyURL string
}

// StartController is LaunchController, and waits until it is ready.
func (c *Cluster) StartController(ctx context.Context, flags ...string) (*Controller, error) {
	controller, err := c.LaunchController(ctx, flags...)
	if err != nil {
		return nil, err
	}
	err = controller.WaitUntil(ctx, func(ctx context.Context) error {
		_, err := get(ctx, http.DefaultClient, controller.readyURL, "")
		return err
	})
	if err != nil {
		controller.Kill()
		return nil, err
	}
	return controller, nil
}

// LaunchController runs bin/ebb-controller and returns at once. The flags come
// last, and so win. Leader election is off unless they turn it on.
func (c *Cluster) LaunchController(ctx context.Context, flags ...string) (*Controller, error) {
	program, programErr := Program(ctx, "bin/ebb-controller")
	metricsPort, metricsErr := FreePort()
	probePort, probeErr := FreePort()
	if err := errors.Join(programErr, metricsErr, probeErr); err != nil {
		return nil, err
	}
	metrics, probes := net.JoinHostPort(loopback, metricsPort), net.JoinHostPort(loopback, probePort)
	args := append([]string{"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false"}, flags...)
	process, err := StartProcess(c.Dir, "ebb-controller", program, append(args, "--metrics-bind-address="+metrics, "--health-probe-bind-address="+probes)...)
	if err != nil {
		return nil, err
	}
	return &Controller{Process: process, metricsURL: "http://" + metrics + "/metrics", readyURL: "http://" + probes + "/readyz"}, nil
}

// Metrics returns the controller's metrics as text.
func (c *Controller) Metrics(ctx context.Context) (string, error) {
	return get(ctx, http.DefaultClient, c.metricsURL, "")
}
