// Package performance measures ebb's scheduler beside the stock one. Each is a real
// program, and they take turns on one real API server with the same objects.
// It needs Linux, whose /proc gives a process's CPU time and peak memory.
package performance

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/ebb-scheduler/ebb/test/framework/workload"
)

// Options say what to measure.
type Options struct {
	// Workloads are the names of those to run. None means all.
	Workloads []string
	// Only is Stock or Ebb, or empty for both.
	Only string
	// Scale multiplies every count and rate.
	Scale float64
	// Trace is a folder with the openb files. Without one the trace is generated.
	Trace string
	// StockProgram and EbbProgram default to those that make builds.
	StockProgram, EbbProgram string
	// EbbFlags and EbbEnv are for experiments, as stock does not get them.
	EbbFlags, EbbEnv []string
	// ProfileDir is where to save profiles, if anywhere. Taking them costs some CPU.
	ProfileDir string
	// Out gets the figures, and Log the progress.
	Out, Log io.Writer
}

// plan checks the options against the workloads that there are.
func (o Options) plan(workloads []string) (plan, error) {
	for _, name := range o.Workloads {
		if !slices.Contains(workloads, name) {
			return plan{}, fmt.Errorf("there is no workload %q; choose from %s", name, strings.Join(workloads, ", "))
		}
	}
	if !slices.Contains([]string{"", Stock, Ebb}, o.Only) {
		return plan{}, fmt.Errorf("there is no scheduler %q; choose %s or %s", o.Only, Stock, Ebb)
	}
	if inRange := o.Scale >= 0.005 && o.Scale <= 2; !inRange {
		return plan{}, fmt.Errorf("the scale is %v; it must be from 0.005 to 2", o.Scale)
	}
	if o.Trace == "" {
		return plan{workload.Generated(), o.Scale}, nil
	}
	trace, err := workload.ReadOpenB(o.Trace)
	if err == nil && (len(trace.Nodes) == 0 || len(trace.Pods) == 0) {
		err = fmt.Errorf("the trace in %s has %d nodes and %d pods; it needs some of each", o.Trace, len(trace.Nodes), len(trace.Pods))
	}
	return plan{trace, o.Scale}, err
}

func (o Options) wants(workload string) bool {
	return len(o.Workloads) == 0 || slices.Contains(o.Workloads, workload)
}

// say writes a line.
func say(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintf(w, format+"\n", args...) // There is nowhere else to say it.
}

func writeTable(w io.Writer, header []string, rows [][]string) error {
	table := tablewriter.NewTable(w, tablewriter.WithHeaderAutoFormat(tw.Off))
	table.Header(header)
	if err := table.Bulk(rows); err != nil {
		return err
	}
	return table.Render()
}
