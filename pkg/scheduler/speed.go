package scheduler

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	eventsclient "k8s.io/client-go/kubernetes/typed/events/v1"
	"k8s.io/client-go/tools/events"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/profile"

	"github.com/ebb-scheduler/ebb/internal/fastpath"
	"github.com/ebb-scheduler/ebb/internal/inflight"
)

type speedFlags struct {
	fastPath    bool
	maxBindings uint16
}

func (f *speedFlags) addTo(flags *pflag.FlagSet) {
	flags.BoolVar(&f.fastPath, "fast-path", true,
		"Consider every node for each pod, reusing what is known of the nodes that have not changed. If false, all pods take upstream's path, which percentageOfNodesToScore bounds.")
	flags.Uint16Var(&f.maxBindings, "max-bindings-in-flight", inflight.DefaultBindings,
		"Pause scheduling while this many bindings wait for the API server. 0 is no limit, as in the stock scheduler.")
}

func (f *speedFlags) apply(ctx context.Context, sched *scheduler.Scheduler, config *appconfig.CompletedConfig, fast *fastpath.Path) error {
	if f.maxBindings > 0 {
		inflight.LimitBindings(sched, int(f.maxBindings))
	}
	// Upstream does this for pods alone. No plugin reads them.
	if err := config.InformerFactory.Core().V1().Nodes().Informer().SetTransform(dropManagedFields); err != nil {
		return fmt.Errorf("trim nodes: %w", err)
	}
	if !f.fastPath {
		return nil
	}
	return fast.Install(ctx, sched, config.ComponentConfig.Profiles)
}

func dropManagedFields(object any) (any, error) {
	if node, ok := object.(*v1.Node); ok {
		node.ManagedFields = nil
	}
	return object, nil
}

func (f *speedFlags) newRecorders(ctx context.Context, config *appconfig.CompletedConfig) (profile.RecorderFactory, error) {
	// Like upstream's, this client has a rate limit of its own.
	client, err := eventsclient.NewForConfig(config.KubeConfig)
	if err != nil {
		return nil, fmt.Errorf("build the client for events: %w", err)
	}
	scheduled := inflight.StartEvents(ctx, client, int(f.maxBindings))
	return func(profile string) events.EventRecorderLogger {
		return scheduled.Recorder(profile, config.EventBroadcaster.NewRecorder(profile))
	}, nil
}
