// Package check finds what is wrong with a config file or an installation.
package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/internal/cli/output"
)

// A Severity is how much a finding matters. Only an Error fails a check.
type Severity string

// The severities.
const (
	OK      Severity = "ok"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Findings are what `check -o json` prints.
type Findings struct {
	Subject  string    `json:"subject"`
	Findings []Finding `json:"findings"`
	Notes    []string  `json:"notes,omitempty"`
}

// A Finding is the outcome of one check.
type Finding struct {
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	// Objects are the nodes or pods that the message counts.
	Objects []string `json:"objects,omitempty"`
}

// Add records a finding about these objects, if any.
func (f *Findings) Add(severity Severity, objects []string, format string, args ...any) {
	f.Findings = append(f.Findings, Finding{severity, fmt.Sprintf(format, args...), objects})
}

// Failed reports whether there is an error.
func (f *Findings) Failed() bool { return f.count(Error) > 0 }

func (f *Findings) count(severity Severity) int {
	return len(slices.DeleteFunc(slices.Clone(f.Findings), func(finding Finding) bool { return finding.Severity != severity }))
}

// WriteText gives the sum first.
func (f *Findings) WriteText(t *output.Text) {
	errors, warnings := f.count(Error), f.count(Warning)
	switch {
	case errors > 0:
		t.Toned(output.Bad, "%s has %s and %s.", f.Subject, output.Count(errors, "error"), output.Count(warnings, "warning"))
	case warnings > 0:
		t.Toned(output.Caution, "%s is OK, with %s.", f.Subject, output.Count(warnings, "warning"))
	default:
		t.Toned(output.Good, "%s is OK.", f.Subject)
	}
	for _, finding := range f.Findings {
		label := finding.Severity
		for line := range strings.SplitSeq(finding.Message, "\n") {
			t.Line("  %-7s  %s", label, line)
			label = ""
		}
		if len(finding.Objects) > 0 {
			t.Line("  %-7s  %s", "", t.List(finding.Objects))
		}
	}
	t.Notes(f.Notes)
}
