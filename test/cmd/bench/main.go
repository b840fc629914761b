// Command bench is what `make bench` and `make scale` run.
package main

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/test/performance"
)

func main() {
	root := &cobra.Command{Use: "bench", SilenceUsage: true}
	root.AddCommand(command("speed", "Measure how fast each scheduler empties a queue", performance.SpeedWorkloads(), performance.Speed))
	root.AddCommand(command("scale", "Measure start-up on a large cluster, and latency behind a backlog", performance.ScaleWorkloads(), performance.Scale))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if root.ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

func command(name, purpose string, workloads []string, run func(context.Context, performance.Options) error) *cobra.Command {
	o := performance.Options{Out: os.Stdout, Log: os.Stderr}
	cmd := &cobra.Command{
		Use: name, Short: purpose, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd.Context(), o) },
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.Workloads, "workloads", nil, "Run only these of "+strings.Join(workloads, ",")+".")
	flags.StringVar(&o.Only, "only", "", "Run only one scheduler: stock or ebb.")
	flags.Float64Var(&o.Scale, "scale", 1, "Multiply every count and rate by this.")
	flags.StringVar(&o.Trace, "trace", "", "Folder with the openb node and pod lists. Without it, a trace of like shapes is generated.")
	flags.StringVar(&o.StockProgram, "stock", "", "Path of the stock scheduler, in place of bin/test/stock-scheduler.")
	flags.StringVar(&o.EbbProgram, "ebb", "", "Path of ebb's scheduler, in place of bin/kube-scheduler.")
	flags.StringArrayVar(&o.EbbFlags, "ebb-flag", nil, "A flag for ebb's scheduler alone. May be repeated.")
	flags.StringArrayVar(&o.EbbEnv, "ebb-env", nil, "NAME=value for ebb's scheduler alone. May be repeated.")
	flags.StringVar(&o.ProfileDir, "profile-dir", "", "Save CPU and heap profiles of each measured window here. Taking them costs some CPU.")
	return cmd
}
