package output

import (
	"bufio"
	"fmt"
	"strings"
	"unicode"

	"k8s.io/cli-runtime/pkg/printers"
)

// few is how many of a list are shown without -o wide.
const few = 5

// Text writes an answer for people. Write errors surface when Print ends.
type Text struct {
	// Wide asks for every item of long lists.
	Wide bool

	out    *bufio.Writer
	colour bool
}

// A Tone is the colour of a line, on a terminal.
type Tone string

// The tones, as SGR parameters.
const (
	Good    Tone = "1;32"
	Caution Tone = "1;33"
	Bad     Tone = "1;31"
	strong  Tone = "1"
)

// Line writes one line, whatever the arguments hold.
func (t *Text) Line(format string, args ...any) {
	_, _ = t.out.WriteString(Printable(fmt.Sprintf(format, args...)) + "\n")
}

// Toned is Line in a colour.
func (t *Text) Toned(tone Tone, format string, args ...any) {
	if !t.colour {
		t.Line(format, args...)
		return
	}
	_, _ = t.out.WriteString("\x1b[" + string(tone) + "m" + Printable(fmt.Sprintf(format, args...)) + "\x1b[0m\n")
}

// Heading starts a section.
func (t *Text) Heading(format string, args ...any) {
	t.Line("")
	t.Toned(strong, format, args...)
}

// Notes writes what the reader should know besides the answer.
func (t *Text) Notes(notes []string) {
	for i, note := range notes {
		if i == 0 {
			t.Line("")
		}
		t.Line("Note: %s", note)
	}
}

// Table writes aligned rows, each after the indent.
func (t *Text) Table(indent string, rows [][]string) {
	var aligned strings.Builder
	table := printers.GetNewTabWriter(&aligned)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = fmt.Fprint(table, Printable(cell), "\t")
		}
		_, _ = fmt.Fprintln(table)
	}
	_ = table.Flush() // It writes to memory.
	for line := range strings.Lines(aligned.String()) {
		t.Line("%s%s", indent, strings.TrimRight(line, " \n"))
	}
}

// Some writes the first few rows as a table, or all with -o wide.
func (t *Text) Some(indent string, rows [][]string) {
	if t.Wide || len(rows) <= few {
		t.Table(indent, rows)
		return
	}
	t.Table(indent, rows[:few])
	t.Line("%s... and %d more (-o wide shows all)", indent, len(rows)-few)
}

// List joins the first few names, or all with -o wide.
func (t *Text) List(names []string) string {
	if t.Wide || len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// Printable replaces the characters by which text could steer a terminal, or
// pass for another line or column.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// PrintableLines is Printable for text whose line breaks are its own.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

// Count returns "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
