package performance

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// figures are a turn's, or the ratios of two turns'. Times are milliseconds
// for each queued pod, however often it was tried, and memory is MiB.
type figures struct {
	podsPerSecond, cpu, algorithm, memory float64
}

func (r result) figures() figures {
	pods := float64(r.pods)
	return figures{pods / r.elapsed.Seconds(), 1000 * r.cpu.Seconds() / pods, 1000 * r.algorithm.Seconds() / pods, mebibytes(r.peakBytes)}
}

func mebibytes(bytes uint64) float64 { return float64(bytes) / (1 << 20) }

// A row is a result with a name.
type row struct {
	name string
	result
}

// compare prints the rows and, if there are two, judges the second's ratios to the first.
func compare(w io.Writer, rows []row, target figures) error {
	var cells [][]string
	for _, r := range rows {
		f := r.figures()
		cells = append(cells, []string{
			r.name, fmt.Sprintf("%.1f", f.podsPerSecond), fmt.Sprintf("%.2f ms", f.cpu), fmt.Sprintf("%.3f ms", f.algorithm),
			fmt.Sprintf("%.0f MiB", f.memory), fmt.Sprint(r.bound), fmt.Sprint(r.attempts),
		})
	}
	if len(rows) == 2 {
		base, f := rows[0].figures(), rows[1].figures()
		ratios, targets := []string{"ratio"}, []string{"target"}
		for _, column := range []struct {
			ratio, target float64
			isFloor       bool
		}{
			{f.podsPerSecond / base.podsPerSecond, target.podsPerSecond, true},
			{f.cpu / base.cpu, target.cpu, false},
			{f.algorithm / base.algorithm, target.algorithm, false},
			{f.memory / base.memory, target.memory, false},
		} {
			ratios, targets = append(ratios, fmt.Sprintf("%.3f", column.ratio)), append(targets, verdict(column.ratio, column.target, column.isFloor))
		}
		cells = append(cells, append(ratios, "", ""), append(targets, "", ""))
	}
	if err := writeTable(w, []string{"", "Pods/s", "CPU per pod", "Algorithm per pod", "Peak memory", "Bound", "Attempts"}, cells); err != nil {
		return err
	}
	for _, r := range rows {
		r.writeNotes(w)
	}
	return nil
}

func verdict(ratio, target float64, isFloor bool) string {
	switch {
	case target == 0:
		return ""
	case isFloor:
		return fmt.Sprintf(">= %.2g %s", target, met(ratio >= target))
	default:
		return fmt.Sprintf("<= %.2g %s", target, met(ratio <= target))
	}
}

func met(ok bool) string {
	if ok {
		return "met"
	}
	return "MISSED"
}

func (r row) writeNotes(w io.Writer) {
	if r.victims > 0 {
		note := fmt.Sprintf("%s: %d victims, %d over budget", r.name, r.victims, r.overBudget)
		if r.name == Ebb {
			note += fmt.Sprintf(" (target 0 %s)", met(r.overBudget == 0))
		}
		say(w, "%s", note)
	}
	if r.announced < r.bound {
		say(w, "%s: %d bound pods got no Scheduled event", r.name, r.bound-r.announced)
	}
	if r.hits > 0 || len(r.fallbacks) > 0 {
		counts := []string{fmt.Sprint(r.hits, " hits")}
		for _, reason := range slices.Sorted(maps.Keys(r.fallbacks)) {
			if n := r.fallbacks[reason]; n > 0 {
				counts = append(counts, fmt.Sprintf("%d fallbacks for %s", n, reason))
			}
		}
		say(w, "%s: fast path: %s", r.name, strings.Join(counts, ", "))
	}
}
