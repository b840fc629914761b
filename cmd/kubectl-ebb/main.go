// Command kubectl-ebb is ebb's kubectl plugin.
package main

import (
	"os"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/ebb-scheduler/ebb/internal/cli"
)

func main() {
	os.Exit(cli.Run(cli.NewCommand(genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})))
}
