// Command ebb-agent lends a node's idle capacity to reclaimed pods, and takes it back.
package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/component-base/cli"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/agent"
	"github.com/ebb-scheduler/ebb/internal/version"
)

func main() {
	var options agent.Options
	command := &cobra.Command{
		Use: "ebb-agent",
		Long: `ebb-agent measures what a node's online pods leave idle, and offers it in the node's
CustomNodeResource. It holds the pods that borrow it to their limits, and evicts them
when the node needs it back. Run one on each node, and never beside Katalyst's agent.`,
		Version: version.Ebb(),
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			a, err := agent.New(klog.FromContext(ctx), &options, clock.RealClock{})
			if err != nil {
				return err
			}
			return a.Run(ctx)
		},
		// The usage of some eighty flags would bury the error.
		SilenceUsage: true,
	}
	options.AddFlags(command.Flags())
	os.Exit(cli.Run(command))
}
