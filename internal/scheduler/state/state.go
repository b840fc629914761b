// Package state holds all that ebb's plugins share. Its stores are the packages
// below it, and docs/architecture.md says what a restart loses of each.
package state

import (
	"context"
	"errors"
	"fmt"
	"sync"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/disruptions"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/gangs"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// A State is one profile's view of its scheduler's shared state.
type State struct {
	*shared
	handle  fwk.Handle
	enabled func() profile.Plugins
}

// For returns the state of the scheduler that a plugin runs in. A store is created when it
// is first asked for, which must be in a plugin's factory, before the informers start.
func For(handle fwk.Handle) *State {
	return &State{
		shared: sharedIn(handle.SharedInformerFactory(), Options{Clock: clock.RealClock{}}), handle: handle,
		enabled: sync.OnceValue(func() profile.Plugins {
			if assembled, ok := handle.(framework.Framework); ok {
				return profile.Defaulted(assembled.ListPlugins())
			}
			return profile.Defaulted(&schedulerconfig.Plugins{})
		}),
	}
}

// Enabled returns the plugins that the profile runs. A factory must not call it, as the profile is not assembled yet.
func (s *State) Enabled() profile.Plugins { return s.enabled() }

// Clock returns the scheduler's clock.
func (s *State) Clock() clock.WithDelayedExecution { return s.options.Clock }

// Reports returns the nodes' CustomNodeResources.
func (s *State) Reports(ctx context.Context) (*reports.Source, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.reports == nil {
		client, err := s.crdClient()
		if err != nil {
			return nil, fmt.Errorf("watch CustomNodeResources: %w", err)
		}
		s.reports = reports.NewSource(klog.FromContext(ctx), client, s.Clock())
		s.stores[report.Resource] = s.reports
	}
	return s.reports, nil
}

// Summarizer returns the Summarizer that all plugins share, so that a node's pods are added up once after each change.
// The first caller chooses the classifier, on which all agree.
func (s *State) Summarizer(classifier qos.Classifier) *usage.Summarizer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.summarizer == nil {
		s.summarizer = &usage.Summarizer{Classifier: classifier}
	}
	return s.summarizer
}

// Gangs returns the PodGroups and their members. The first caller chooses the further dialects, on which all profiles agree.
func (s *State) Gangs(ctx context.Context, extra ...gang.Dialect) (*gangs.Manager, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.gangs == nil {
		client, err := s.crdClient()
		if err != nil {
			return nil, fmt.Errorf("watch PodGroups: %w", err)
		}
		// Any profile's handle reaches the one queue.
		s.gangs = gangs.NewManager(ctx, gangScheduler{s.handle, s.shared}, s.handle.SharedInformerFactory().Core().V1().Pods(), s.Clock())
		for _, dialect := range append([]gang.Dialect{gang.SchedulerPlugins}, extra...) {
			s.stores[dialect.Resource()] = s.gangs.Follow(client, dialect)
		}
	}
	return s.gangs, nil
}

// GangsIfEnabled is Gangs for other plugins than Coscheduling, once the profile
// is assembled. It returns nil if the profile does not start gangs whole.
func (s *State) GangsIfEnabled() *gangs.Manager {
	if !s.Enabled().Runs(profile.Coscheduling, profile.Permit) {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gangs
}

// Disruptions returns the PodDisruptionBudgets, and the evictions that they do not show yet.
func (s *State) Disruptions() *disruptions.Tracker {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.disruptions == nil {
		s.disruptions = disruptions.NewTracker(s.handle.ClientSet(), s.Clock())
		s.stores[policyv1.SchemeGroupVersion.WithResource("poddisruptionbudgets")] = s.disruptions
	}
	return s.disruptions
}

// IsNewFault reports whether no profile has reported this fault of the object yet.
func (s *State) IsNewFault(object types.UID, fault string) bool {
	return s.faults.IsNew(string(object)+" "+fault, fault)
}

// Register lets Plugin find a plugin of the profile. A framework does not give its plugins back.
func (s *State) Register(plugin fwk.Plugin) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.plugins[pluginKey{s.handle.ProfileName(), plugin.Name()}] = plugin
	if s.options.Profiles == nil {
		s.profiles.Insert(s.handle.ProfileName())
	}
}

// IsForeign reports whether a pod is another scheduler's. None is to the cluster's default scheduler.
func (s *State) IsForeign(pod *v1.Pod) bool {
	return !s.profiles.Has(pod.Spec.SchedulerName) && !s.profiles.Has(v1.DefaultSchedulerName)
}

// Plugin returns the profile's plugin of that name, if it has registered and has T's methods.
func Plugin[T any](s *State, name string) (T, bool) {
	return PluginOf[T](s, s.handle.ProfileName(), name)
}

// PluginOf is Plugin for any profile of the scheduler.
func PluginOf[T any](s *State, profile, name string) (T, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	plugin, ok := s.plugins[pluginKey{profile, name}].(T)
	return plugin, ok
}

func (s *State) crdClient() (dynamic.Interface, error) {
	switch {
	case s.options.CRDClient != nil:
		return s.options.CRDClient, nil
	case s.handle.KubeConfig() == nil:
		return nil, errors.New("the scheduler was built without a kubeconfig")
	default:
		return dynamic.NewForConfig(s.handle.KubeConfig())
	}
}
