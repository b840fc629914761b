// Package release tests what `make dist` and `go install` give, away from the checkout.
package release

import (
	"os"
	"os/exec"
	"testing"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/smoke"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, cluster.Options{}) }

// run runs a command in dir, with more environment variables, and returns its output.
func run(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", command, err, output)
	}
	return string(output)
}

func checkout(t *testing.T) string {
	t.Helper()
	root, err := cluster.Root()
	if err != nil {
		t.Fatal(err)
	}
	return root
}

// checkBinds runs a scheduler program in the cluster's temporary folder.
func checkBinds(t *testing.T, program string) {
	e := testenv.New(t)
	e.SchedulerWith(cluster.SchedulerOptions{Program: program, Config: e.File("manifests/examples/scheduler-config.yaml")})
	smoke.BindsReclaimedPod(e)
}
