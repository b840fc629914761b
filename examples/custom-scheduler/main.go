// Command custom-scheduler shows how another build adds ebb's plugins to
// upstream's command. Importing a plugin also registers its arguments and the
// v1beta3 format.
//
// To keep all of ebb instead, with its QoS flags, pass your own plugins to
// NewCommand of github.com/ebb-scheduler/ebb/pkg/scheduler.
package main

import (
	"os"

	"k8s.io/component-base/cli"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"

	"github.com/ebb-scheduler/ebb/pkg/plugins/balanced"
	"github.com/ebb-scheduler/ebb/pkg/plugins/fit"
)

func main() {
	os.Exit(cli.Run(app.NewSchedulerCommand(
		app.WithPlugin(fit.Name, fit.New),
		app.WithPlugin(balanced.Name, balanced.New),
	)))
}
