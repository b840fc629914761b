package fakenode

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// HoldMemory runs a shell in the real cgroups that holds 16 MB, and wakes now and then. The channel is closed when it ends.
func HoldMemory(t testing.TB, cgroups ...string) (ended <-chan struct{}) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	// It waits to be moved. With each further line it needs more memory, as most programs do when they run.
	shell := exec.Command("sh", "-c", `read _; held=$(head -c 16000000 /dev/zero | tr '\0' x); echo full; while read line; do more=$more$line; done`)
	stdin, err := shell.StdinPipe()
	must(err)
	stdout, err := shell.StdoutPipe()
	must(err)
	must(shell.Start())
	done := make(chan struct{})
	go func() { _ = shell.Wait(); close(done) }()          // It ends by a signal.
	t.Cleanup(func() { _ = shell.Process.Kill(); <-done }) // It may have ended.
	for _, dir := range cgroups {
		must(os.WriteFile(filepath.Join(dir, "cgroup.procs"), fmt.Append(nil, shell.Process.Pid), 0))
	}
	_, err = fmt.Fprintln(stdin)
	must(err)
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(err)
	go func() {
		for err := error(nil); err == nil; time.Sleep(10 * time.Millisecond) {
			_, err = fmt.Fprintln(stdin, strings.Repeat("x", 4096))
		}
	}()
	return done
}
