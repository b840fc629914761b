// Package scheduler assembles upstream's kube-scheduler with ebb's plugins.
package scheduler

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/server"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/cli/globalflag"
	"k8s.io/component-base/compatibility"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/term"
	"k8s.io/component-base/version/verflag"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config"
	"github.com/ebb-scheduler/ebb/internal/scheduler/hooks"
	"github.com/ebb-scheduler/ebb/internal/version"
)

// command holds the parsed command line.
type command struct {
	upstream    *options.Options
	qos         qos.Flags
	fastPath    bool
	maxBindings uint16
	extra       []app.Option
}

// NewCommand returns the kube-scheduler command, with every upstream flag.
// A build that has plugins of its own adds them with app.WithPlugin.
func NewCommand(extra ...app.Option) *cobra.Command {
	c := &command{upstream: options.NewOptions(), extra: extra}
	cmd := &cobra.Command{
		Use: "kube-scheduler",
		Long: `ebb's scheduler is the Kubernetes scheduler with more plugins. They place batch
pods in the capacity that online pods request and do not use.

It behaves as the stock scheduler until a profile in --config enables them.
Config files may be kubescheduler.config.k8s.io/v1 or v1beta3.`,
		Args: func(cmd *cobra.Command, args []string) error {
			// Templates leave empty arguments behind, and upstream accepts them.
			return cobra.NoArgs(cmd, slices.DeleteFunc(args, func(arg string) bool { return arg == "" }))
		},
		// Config defaults read the feature gates.
		PersistentPreRunE: func(*cobra.Command, []string) error { return c.upstream.ComponentGlobalsRegistry.Set() },
		RunE:              func(cmd *cobra.Command, _ []string) error { return c.run(cmd) },
	}

	sets := c.upstream.Flags
	c.qos.AddTo(sets.FlagSet("qos"))
	speed := sets.FlagSet("speed")
	speed.BoolVar(&c.fastPath, "fast-path", true,
		"Consider every node for each pod, reusing what is known of the nodes that have not changed. If false, all pods take upstream's path, which percentageOfNodesToScore bounds.")
	speed.Uint16Var(&c.maxBindings, "max-bindings-in-flight", hooks.DefaultMaxBindings,
		"Pause scheduling while this many bindings wait for the API server. 0 is no limit, as in the stock scheduler.")
	verflag.AddFlags(sets.FlagSet("global"))
	globalflag.AddGlobalFlags(sets.FlagSet("global"), cmd.Name(), logs.SkipLoggingConfigurationFlags())
	for _, set := range sets.FlagSets {
		cmd.Flags().AddFlagSet(set)
	}
	cmd.Flag("kube-api-qps").DefValue = strconv.Itoa(config.DefaultQPS)
	cmd.Flag("kube-api-burst").DefValue = strconv.Itoa(config.DefaultBurst)
	c.upstream.Deprecated.QPS, c.upstream.Deprecated.Burst = config.DefaultQPS, config.DefaultBurst
	utilruntime.Must(cmd.MarkFlagFilename("config", "yaml", "yml", "json"))

	width, _, _ := term.TerminalSize(cmd.OutOrStdout()) // 0, and no wrapping, off a terminal.
	cliflag.SetUsageAndHelpFunc(cmd, *sets, width)
	return cmd
}

func (c *command) run(cmd *cobra.Command) error {
	if cmd.Flag("version").Value.String() == string(verflag.VersionTrue) {
		// It starts as upstream's does, for scripts that read it.
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "Kubernetes %s (ebb %s)\n", version.Kubernetes(), version.Ebb())
		return err
	}
	verflag.PrintAndExitIfRequested()

	globals := c.upstream.ComponentGlobalsRegistry
	gates := globals.FeatureGateFor(compatibility.DefaultKubeComponent)
	if err := logsapi.ValidateAndApply(c.upstream.Logs, gates); err != nil {
		return err
	}
	cliflag.PrintFlags(cmd.Flags())

	ctx, cancel := context.WithCancel(server.SetupSignalContext())
	defer cancel()
	klog.FromContext(ctx).Info("Starting ebb", "version", version.Ebb(), "kubernetes", version.Kubernetes())
	config, sched, err := c.setup(ctx)
	if err != nil {
		return err
	}
	gates.(featuregate.MutableFeatureGate).AddMetrics()
	globals.AddMetrics()
	return app.Run(ctx, config, sched)
}
