package scheduler

import (
	"context"
	"fmt"

	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	appconfig "k8s.io/kubernetes/cmd/kube-scheduler/app/config"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/fastpath"
	"github.com/ebb-scheduler/ebb/internal/scheduler/hooks"
	"github.com/ebb-scheduler/ebb/internal/scheduler/hooks/apicheck"
	"github.com/ebb-scheduler/ebb/internal/scheduler/registry"
)

// setup does the job of app.Setup, which cannot be given a config that has
// already been read. When upstream is upgraded, compare their scheduler options.
func (c *command) setup(ctx context.Context) (*appconfig.CompletedConfig, *scheduler.Scheduler, error) {
	logger := klog.FromContext(ctx)
	classifier, err := c.qos.Classifier(logger)
	if err != nil {
		return nil, nil, err
	}
	registry := registry.New(classifier)
	wrappers := hooks.Options{MaxBindings: int(c.maxBindings), IgnoresPodAdd: sets.KeySet(registry)}
	for _, register := range c.extra {
		if err := register(registry); err != nil {
			return nil, nil, err
		}
	}
	var cc *appconfig.CompletedConfig
	if cc, wrappers.Monitor, err = c.complete(ctx, registry); err != nil {
		return nil, nil, err
	}
	file := &cc.ComponentConfig
	if c.fastPath {
		wrappers.FastPath = fastpath.New(file.Profiles, classifier).Attach
	}

	var builtProfiles []schedulerconfig.KubeSchedulerProfile
	sched, err := hooks.New(ctx, cc, wrappers,
		scheduler.WithFrameworkOutOfTreeRegistry(registry),
		scheduler.WithKubeConfig(cc.KubeConfig),
		scheduler.WithComponentConfigVersion(file.APIVersion),
		scheduler.WithProfiles(file.Profiles...),
		scheduler.WithExtenders(file.Extenders...),
		scheduler.WithParallelism(file.Parallelism),
		scheduler.WithPercentageOfNodesToScore(file.PercentageOfNodesToScore),
		scheduler.WithPodInitialBackoffSeconds(file.PodInitialBackoffSeconds),
		scheduler.WithPodMaxBackoffSeconds(file.PodMaxBackoffSeconds),
		scheduler.WithPodMaxInUnschedulablePodsDuration(cc.PodMaxInUnschedulablePodsDuration),
		scheduler.WithBuildFrameworkCapturer(func(p schedulerconfig.KubeSchedulerProfile) { builtProfiles = append(builtProfiles, p) }),
	)
	if err != nil {
		return nil, nil, err
	}
	if err := options.LogOrWriteConfig(logger, c.upstream.WriteConfigTo, file, builtProfiles); err != nil {
		return nil, nil, fmt.Errorf("write config: %w", err)
	}
	return cc, sched, nil
}

// complete has upstream apply the flags to the config, and build the clients and the server.
func (c *command) complete(ctx context.Context, registry frameworkruntime.Registry) (*appconfig.CompletedConfig, *apicheck.Monitor, error) {
	opts := c.upstream
	var err error
	if opts.ComponentConfig, err = loadConfig(klog.FromContext(ctx), opts.ConfigFile, registry); err != nil {
		return nil, nil, err
	}
	if opts.ConfigFile != "" {
		// Upstream would read the file again. Told that there is none, it applies the
		// deprecated flags, which a file overrides: so they repeat the file meanwhile.
		path, flags := opts.ConfigFile, *opts.Deprecated
		defer func() { opts.ConfigFile, *opts.Deprecated = path, flags }()
		opts.ConfigFile = ""
		opts.Deprecated.ClientConnectionConfiguration = opts.ComponentConfig.ClientConnection
		opts.Deprecated.DebuggingConfiguration = opts.ComponentConfig.DebuggingConfiguration
	}
	opts.ApplyLeaderElectionTo(opts.ComponentConfig)
	if errs := opts.Validate(); len(errs) > 0 {
		return nil, nil, utilerrors.NewAggregate(errs)
	}

	if opts.InformerName, err = cache.NewInformerName("kube-scheduler"); err != nil {
		return nil, nil, err
	}
	opts.ApplyDeprecated() // The monitor needs --kubeconfig.
	monitor, err := monitorAPIServer(ctx, opts)
	if err != nil {
		return nil, nil, err
	}
	config, err := opts.Config(ctx)
	if err != nil {
		return nil, nil, err
	}
	completed := config.Complete()
	return &completed, monitor, nil
}

func loadConfig(logger klog.Logger, path string, registry frameworkruntime.Registry) (*schedulerconfig.KubeSchedulerConfiguration, error) {
	if path == "" {
		return config.Default()
	}
	cfg, warnings, err := config.Load(path, registry)
	for _, warning := range warnings {
		warning.Log(logger)
	}
	if err != nil {
		return nil, fmt.Errorf("load --config %s: %w", path, err)
	}
	return cfg, nil
}
