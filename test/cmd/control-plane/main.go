// Command control-plane runs etcd or kube-apiserver, for tests and the demo.
// It is the only program that links them, since linking them is slow.
package main

import (
	"os"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/server/v3/etcdmain"
	"k8s.io/component-base/cli"
	_ "k8s.io/component-base/metrics/prometheus/clientgo"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
)

func main() {
	root := &cobra.Command{Use: "control-plane"}
	root.AddCommand(app.NewAPIServerCommand(), &cobra.Command{
		Use:                "etcd",
		DisableFlagParsing: true,
		Run:                func(_ *cobra.Command, args []string) { etcdmain.Main(append([]string{"etcd"}, args...)) },
	})
	os.Exit(cli.Run(root))
}
