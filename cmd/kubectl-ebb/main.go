// Command kubectl-ebb is ebb's kubectl plugin.
package main

import (
	"os"
	"runtime/debug"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/ebb-scheduler/ebb/internal/cli"
)

func main() {
	// A command builds one copy of the cluster and ends, so most collections would find little to free.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
	os.Exit(cli.Run(cli.NewCommand(genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})))
}
