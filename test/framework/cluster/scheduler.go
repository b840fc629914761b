package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// SchedulerOptions say how to run a scheduler.
type SchedulerOptions struct {
	// Config is the text of a config file, changed only in where it connects.
	// If it is empty the scheduler gets no file.
	Config string
	// Flags come last, and so win. Leader election is off unless they turn it on.
	Flags []string
	// Env is added to its environment, as NAME=value.
	Env []string
	// Program defaults to bin/kube-scheduler, and Kubeconfig to the cluster's own.
	Program, Kubeconfig string
}

// A Scheduler is a kube-scheduler process.
type Scheduler struct {
	*Process
	url, token string
	client     *http.Client
}

// StartScheduler runs a scheduler and waits until it is ready.
func (c *Cluster) StartScheduler(ctx context.Context, opts SchedulerOptions) (*Scheduler, error) {
	s, err := c.LaunchScheduler(ctx, opts)
	if err != nil {
		return nil, err
	}
	err = s.WaitUntil(ctx, func(ctx context.Context) error {
		_, err := s.Get(ctx, "/readyz")
		return err
	})
	if err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

// LaunchScheduler runs a scheduler and returns at once.
func (c *Cluster) LaunchScheduler(ctx context.Context, opts SchedulerOptions) (_ *Scheduler, err error) {
	if opts.Program == "" {
		if opts.Program, err = Program(ctx, "bin/kube-scheduler"); err != nil {
			return nil, err
		}
	}
	port, err := FreePort()
	if err != nil {
		return nil, err
	}
	kubeconfig := cmp.Or(opts.Kubeconfig, c.Kubeconfig)
	args := []string{
		"--bind-address=" + loopback, "--secure-port=" + port, "--leader-elect=false",
		"--authentication-kubeconfig=" + kubeconfig, "--authorization-kubeconfig=" + kubeconfig, "--authentication-skip-lookup",
		// Making a key is most of a start's work.
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key",
	}
	if opts.Config == "" {
		args = append(args, "--kubeconfig="+kubeconfig)
	} else {
		path, err := c.writeConfig(opts.Config, kubeconfig)
		if err != nil {
			return nil, err
		}
		args = append(args, "--config="+path)
	}
	process, err := startProcess(c.Dir, "kube-scheduler", opts.Env, opts.Program, append(args, opts.Flags...)...)
	if err != nil {
		return nil, err
	}

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.Config.CAData)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}
	return &Scheduler{Process: process, url: "https://" + net.JoinHostPort(loopback, port), token: c.Config.BearerToken, client: client}, nil
}

func (c *Cluster) writeConfig(text, kubeconfig string) (string, error) {
	var config unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return "", fmt.Errorf("read the scheduler's config: %w", err)
	}
	if err := unstructured.SetNestedField(config.Object, kubeconfig, "clientConnection", "kubeconfig"); err != nil {
		return "", err
	}
	data, err := yaml.Marshal(&config)
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(c.Dir, "config-*.yaml")
	if err != nil {
		return "", err
	}
	_, err = file.Write(data)
	return file.Name(), errors.Join(err, file.Close())
}

// Get returns the body of one of the scheduler's endpoints, such as /metrics.
// A status other than 200 is an error.
func (s *Scheduler) Get(ctx context.Context, path string) (string, error) {
	// Probes come without a token, and work while the API server cannot check one.
	if slices.Contains([]string{"/healthz", "/livez", "/readyz"}, path) {
		return get(ctx, s.client, s.url+path, "")
	}
	return get(ctx, s.client, s.url+path, s.token)
}
