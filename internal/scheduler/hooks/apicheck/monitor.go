// Package apicheck keeps asking the API server whether it is there, what it
// serves and what it allows, so that a program can adapt or say why it cannot work.
package apicheck

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

const (
	requestTimeout = 5 * time.Second
	// A working API server is pinged every pingPeriod and asked everything every
	// fullCheckPeriod. After a failure it is asked everything every retryPeriod.
	pingPeriod      = 5 * time.Second
	fullCheckPeriod = time.Minute
	retryPeriod     = 2 * time.Second
	// reminderPeriod is how often an unchanged problem is logged again.
	reminderPeriod = 30 * time.Second
)

// Needs are what a program asks of the API server.
type Needs struct {
	MinVersion  *version.Version
	Permissions []Permission
	// Optional resources are those that the program can do without. See Monitor.Install.
	Optional []Optional
}

// A Monitor checks an API server against a program's needs.
type Monitor struct {
	client kubernetes.Interface
	host   string
	needs  Needs

	mu      sync.Mutex
	usable  bool
	factory informers.SharedInformerFactory // nil until installed
	others  func() []schema.GroupVersionResource
	served  map[schema.GroupVersionResource]bool // nil until known
	changed chan struct{}                        // closed and replaced when served is
}

// New returns a monitor with a client of its own, which the program's requests cannot hold up.
func New(config *rest.Config, needs Needs) (*Monitor, error) {
	config = rest.CopyConfig(config)
	config.Timeout, config.QPS = requestTimeout, -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Monitor{client: client, host: config.Host, needs: needs, changed: make(chan struct{})}, nil
}

// Usable reports whether the last check found nothing wrong. It is false before the first.
func (m *Monitor) Usable() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usable
}

// Run checks until the context ends, and logs what is wrong.
func (m *Monitor) Run(ctx context.Context) {
	logger := klog.FromContext(ctx)
	var checked, logged time.Time
	var problem string
	for {
		serverVersion, err := m.ping(ctx)
		if err == nil && (!m.Usable() || time.Since(checked) >= fullCheckPeriod) {
			checked, err = time.Now(), m.checkAll(ctx, serverVersion)
		}
		if ctx.Err() != nil {
			return
		}
		m.mu.Lock()
		m.usable = err == nil
		m.mu.Unlock()

		pause := retryPeriod
		switch {
		case err == nil:
			if problem != "" {
				logger.Info("The API server can be used again", "address", m.host)
			}
			problem, pause = "", pingPeriod
		case err.Error() != problem || time.Since(logged) >= reminderPeriod:
			logger.Error(err, "Not ready: cannot use the API server", "address", m.host)
			problem, logged = err.Error(), time.Now()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (m *Monitor) ping(ctx context.Context) (*version.Version, error) {
	info, err := m.client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return nil, fmt.Errorf("get its version: %w", err)
	}
	return version.ParseGeneric(info.GitVersion)
}

func (m *Monitor) checkAll(ctx context.Context, serverVersion *version.Version) error {
	if err := m.discover(ctx, serverVersion); err != nil {
		return err
	}
	// A build that was given no version says 0.0.0.
	if serverVersion.Major() > 0 && serverVersion.LessThan(m.needs.MinVersion) {
		return fmt.Errorf("it is Kubernetes %s, and %s or later is needed", serverVersion, m.needs.MinVersion)
	}
	return m.checkPermissions(ctx)
}

// discover finds out which optional resources are served. One that has been stays so:
// API servers disagree while they are upgraded, and a cache must not be emptied for that.
func (m *Monitor) discover(ctx context.Context, serverVersion *version.Version) error {
	known, _ := m.servedNow()
	served := map[schema.GroupVersionResource]bool{}
	listed := map[schema.GroupVersion][]metav1.APIResource{}
	var missing, appeared []string
	for _, optional := range m.needs.Optional {
		resource, groupVersion := optional.Resource, optional.Resource.GroupVersion()
		if served[resource] = known[resource]; served[resource] {
			continue
		}
		if _, asked := listed[groupVersion]; !asked {
			list, err := m.client.Discovery().ServerResourcesForGroupVersionWithContext(ctx, groupVersion.String())
			if apierrors.IsNotFound(err) {
				list = &metav1.APIResourceList{}
			} else if err != nil {
				return fmt.Errorf("ask what it serves of %s: %w", groupVersion, err)
			}
			listed[groupVersion] = list.APIResources
		}
		served[resource] = slices.ContainsFunc(listed[groupVersion], func(r metav1.APIResource) bool { return r.Name == resource.Resource })
		if name := groupVersion.String() + " " + resource.Resource; served[resource] {
			appeared = append(appeared, name)
		} else {
			missing = append(missing, name)
		}
	}

	logger := klog.FromContext(ctx)
	switch {
	case known == nil && len(missing) > 0:
		logger.Info("Turning off what the API server does not serve", "version", serverVersion.String(), "resources", missing)
	case known != nil && len(appeared) > 0:
		logger.Info("Turning on what the API server has begun to serve", "version", serverVersion.String(), "resources", appeared)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.changed)
	m.served, m.changed = served, make(chan struct{})
	return nil
}

// servedNow returns what is known to be served, and a channel that is closed when that may have changed.
func (m *Monitor) servedNow() (map[schema.GroupVersionResource]bool, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.served, m.changed
}
