// Package demo shows ebb at work on a real control plane, one scene at a time.
package demo

import (
	"context"
	"fmt"
	"io"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"
	"github.com/schollz/progressbar/v3"

	"github.com/ebb-scheduler/ebb/internal/cli/output"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
)

// exampleConfig is the profile that the manual starts users on, and exampleScheduler its name.
const (
	exampleConfig    = "manifests/examples/scheduler-config.yaml"
	exampleScheduler = "ebb-scheduler"
)

// A Stage is where scenes play.
type Stage struct {
	Out io.Writer
}

// onCluster runs play on a new, empty cluster that has the CustomNodeResource CRD.
func onCluster(ctx context.Context, play func(*cluster.Cluster) error) error {
	c, err := cluster.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer c.Stop()
	if err := c.InstallCRD(ctx); err != nil {
		return err
	}
	return play(c)
}

// say writes a line.
func (s Stage) say(format string, args ...any) {
	_, _ = fmt.Fprintf(s.Out, format+"\n", args...) // There is nowhere else to say it.
}

// progress returns a function that moves a bar towards total. Off a terminal it
// writes one line at the end.
func (s Stage) progress(label string, total int) func(done int) {
	if !output.IsTerminal(s.Out) {
		return func(done int) {
			if done == total {
				s.say("  %s: %d/%d", label, done, total)
			}
		}
	}
	bar := progressbar.NewOptions(total,
		progressbar.OptionSetWriter(s.Out),
		progressbar.OptionSetDescription(fmt.Sprintf("  %-26s", label)),
		progressbar.OptionSetWidth(24),
		progressbar.OptionShowCount(),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionOnCompletion(func() { s.say("") }))
	return func(done int) { _ = bar.Set(done) }
}

// table writes rows under a header.
func (s Stage) table(header []string, rows [][]string) error {
	table := tablewriter.NewTable(s.Out, tablewriter.WithHeaderAutoFormat(tw.Off))
	table.Header(header)
	if err := table.Bulk(rows); err != nil {
		return err
	}
	return table.Render()
}
