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

	"github.com/ebb-scheduler/ebb/internal/configfile"
	"github.com/ebb-scheduler/ebb/internal/fastpath"
	"github.com/ebb-scheduler/ebb/internal/registry"
	"github.com/ebb-scheduler/ebb/internal/requeue"
	"github.com/ebb-scheduler/ebb/internal/uncertain"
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
	ownPlugins := sets.KeySet(registry)
	for _, register := range c.extra {
		if err := register(registry); err != nil {
			return nil, nil, err
		}
	}
	config, err := c.complete(ctx, registry)
	if err != nil {
		return nil, nil, err
	}

	recorders, err := c.speed.newRecorders(ctx, config)
	if err != nil {
		return nil, nil, err
	}

	fast := fastpath.New(registry, classifier)
	file := &config.ComponentConfig
	var builtProfiles []schedulerconfig.KubeSchedulerProfile
	sched, err := scheduler.New(ctx, uncertain.ConfirmingBindings(config.Client), config.InformerFactory, config.DynInformerFactory, recorders,
		scheduler.WithFrameworkOutOfTreeRegistry(registry),
		scheduler.WithKubeConfig(config.KubeConfig),
		scheduler.WithComponentConfigVersion(file.APIVersion),
		scheduler.WithProfiles(file.Profiles...),
		scheduler.WithExtenders(file.Extenders...),
		scheduler.WithParallelism(file.Parallelism),
		scheduler.WithPercentageOfNodesToScore(file.PercentageOfNodesToScore),
		scheduler.WithPodInitialBackoffSeconds(file.PodInitialBackoffSeconds),
		scheduler.WithPodMaxBackoffSeconds(file.PodMaxBackoffSeconds),
		scheduler.WithPodMaxInUnschedulablePodsDuration(config.PodMaxInUnschedulablePodsDuration),
		scheduler.WithBuildFrameworkCapturer(func(p schedulerconfig.KubeSchedulerProfile) { builtProfiles = append(builtProfiles, p) }),
	)
	if err != nil {
		return nil, nil, err
	}
	if err := options.LogOrWriteConfig(logger, c.upstream.WriteConfigTo, file, builtProfiles); err != nil {
		return nil, nil, fmt.Errorf("write config: %w", err)
	}
	if err := requeue.Narrow(ctx, sched, file.Profiles, ownPlugins); err != nil {
		return nil, nil, err
	}
	if err := c.speed.apply(ctx, sched, config, fast); err != nil {
		return nil, nil, err
	}
	if file.LeaderElection.LeaderElect && !file.DelayCacheUntilActive {
		uncertain.CatchUpFirst(ctx, sched, config.Client, config.InformerFactory.Core().V1().Pods().Informer())
	}
	return config, sched, nil
}

// complete has upstream apply the flags to the config, and build the clients and the server.
func (c *command) complete(ctx context.Context, registry frameworkruntime.Registry) (*appconfig.CompletedConfig, error) {
	opts := c.upstream
	var err error
	if opts.ComponentConfig, err = loadConfig(klog.FromContext(ctx), opts.ConfigFile, registry); err != nil {
		return nil, err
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
		return nil, utilerrors.NewAggregate(errs)
	}

	if opts.InformerName, err = cache.NewInformerName("kube-scheduler"); err != nil {
		return nil, err
	}
	opts.ApplyDeprecated() // The monitor needs --kubeconfig.
	monitor, err := monitorAPIServer(ctx, opts)
	if err != nil {
		return nil, err
	}
	config, err := opts.Config(ctx)
	if err != nil {
		return nil, err
	}
	monitor.Install(config.InformerFactory)
	config.Authorization.Authorizer = withReadiness(config.Authorization.Authorizer, monitor)
	completed := config.Complete()
	return &completed, nil
}

func loadConfig(logger klog.Logger, path string, registry frameworkruntime.Registry) (*schedulerconfig.KubeSchedulerConfiguration, error) {
	if path == "" {
		return configfile.Default()
	}
	cfg, warnings, err := configfile.Load(path, registry)
	for _, warning := range warnings {
		warning.Log(logger)
	}
	if err != nil {
		return nil, fmt.Errorf("load --config %s: %w", path, err)
	}
	return cfg, nil
}
