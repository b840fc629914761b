// Package cli is the kubectl plugin, kubectl ebb.
package cli

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/version"
)

// ErrNegative is returned by a command that worked and has printed the answer
// no, such as "does not fit".
var ErrNegative = errors.New("the answer is no")

// globals is what every subcommand is given.
type globals struct {
	genericiooptions.IOStreams
	cluster *genericclioptions.ConfigFlags
	qos     qos.Flags
}

// NewCommand returns kubectl ebb with its subcommands.
func NewCommand(streams genericiooptions.IOStreams) *cobra.Command {
	g := &globals{IOStreams: streams, cluster: genericclioptions.NewConfigFlags(true)}
	root := &cobra.Command{
		Use:           "kubectl-ebb",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl ebb"},
		Short:         "Work with ebb, the scheduler that runs batch pods in idle capacity",
		Version:       fmt.Sprintf("%s (Kubernetes %s)", version.Ebb(), version.Kubernetes()),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	g.cluster.AddFlags(root.PersistentFlags())
	g.qos.AddTo(root.PersistentFlags())

	root.AddCommand(
		newConvertCommand(g),
	)
	return root
}

// Run executes the command and returns its exit status: 0, 1 for ErrNegative,
// or 2 for any other error, which it prints.
func Run(cmd *cobra.Command) int {
	switch err := cmd.Execute(); {
	case err == nil:
		return 0
	case errors.Is(err, ErrNegative):
		return 1
	default:
		fmt.Fprintln(cmd.ErrOrStderr(), "error:", printable(err.Error()))
		return 2
	}
}

// printable replaces the characters by which text from a file or a cluster
// could steer a terminal. Line breaks and tabs stay.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
