// Package output prints a command's answer as text, JSON or YAML. Whatever a
// cluster or a file said reaches the terminal only as printable characters.
package output

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

// A Format is a value of -o. The zero value is plain text.
type Format string

// The formats besides plain text.
const (
	JSON Format = "json"
	YAML Format = "yaml"
	Wide Format = "wide"
)

// AddFlag gives the command an -o that takes these formats.
func (f *Format) AddFlag(cmd *cobra.Command, allowed ...Format) {
	names := make([]string, len(allowed))
	for i, format := range allowed {
		names[i] = string(format)
	}
	cmd.Flags().VarP(&formatFlag{f, names}, "output", "o", "Output format: "+strings.Join(names, ", ")+".")
	utilruntime.Must(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)))
}

type formatFlag struct {
	format  *Format
	allowed []string
}

func (f *formatFlag) String() string { return string(*f.format) }
func (*formatFlag) Type() string     { return "format" }

func (f *formatFlag) Set(value string) error {
	if !slices.Contains(f.allowed, value) {
		return fmt.Errorf("it must be one of %s", strings.Join(f.allowed, ", "))
	}
	*f.format = Format(value)
	return nil
}

// An Answer can be marshalled, and can write itself as text.
type Answer interface {
	WriteText(*Text)
}

// Print writes the answer in the format.
func (f Format) Print(out io.Writer, answer Answer) error {
	if f == JSON || f == YAML {
		data, err := f.Marshal(answer)
		if err == nil {
			_, err = out.Write(data)
		}
		return err
	}
	text := &Text{Wide: f == Wide, out: bufio.NewWriter(out), colour: printers.AllowsColorOutput(out)}
	answer.WriteText(text)
	return text.out.Flush()
}

// Marshal returns the value as YAML or, for any other format, as JSON.
func (f Format) Marshal(value any) ([]byte, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return nil, err
	}
	if data = escape(data); f != YAML {
		return append(data, '\n'), nil
	}
	// YAML escapes control characters, but not the invisible ones that reorder a line.
	data, err = yaml.JSONToYAML(data)
	return []byte(PrintableLines(string(data))), err
}

// escape finishes what encoding/json starts, which leaves DEL, the C1 controls
// and the direction overrides as they are. They occur only inside strings.
func escape(data []byte) []byte {
	var escaped []byte
	for _, r := range string(data) {
		if r == '\n' || unicode.IsGraphic(r) || r > 0xFFFF {
			escaped = utf8.AppendRune(escaped, r)
		} else {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		}
	}
	return escaped
}

// IsTerminal reports whether a person is watching the stream.
func IsTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
