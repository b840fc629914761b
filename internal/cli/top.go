package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/internal/cli/output"
	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
	"github.com/ebb-scheduler/ebb/internal/cli/top"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
)

func newTopCommand(g *globals) *cobra.Command {
	from := &clusterSource{globals: g}
	var format output.Format
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show what each node has, lends and has given out",
		Example: `  kubectl ebb top

  # With every offer's terms, and the NUMA zones.
  kubectl ebb top -o wide`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := from.open(); err != nil {
				return err
			}
			if err := from.read(cmd.Context(), snapshot.Capacity, qos.Classifier{}); err != nil {
				return err
			}
			cluster := top.Of(from.snapshot)
			cluster.Notes = slices.Concat(from.notes, cluster.Notes)
			return format.Print(g.Out, cluster)
		},
	}
	from.addFlags(cmd)
	format.AddFlag(cmd, output.JSON, output.YAML, output.Wide)
	return cmd
}
