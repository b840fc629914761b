package fakenode

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

// RealCgroups makes real v1 cgroups for pods, and returns a folder that serves as
// their cgroup root. They lie below the test's own cgroups and go with the test.
// It skips the test where that is not allowed. v2 never allows it: a cgroup that
// holds a process cannot hand controllers down.
func RealCgroups(t testing.TB, pods ...*v1.Pod) (root string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Skipf("skipped, as this machine does not let the test make v1 cgroups: %v", err)
		}
	}
	removeLater := func(dir string) {
		t.Cleanup(func() {
			if err := os.Remove(dir); err != nil {
				t.Error(err)
			}
		})
	}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	must(err)
	root = t.TempDir()
	linked := 0
	// Lines are hierarchy:controllers:path, and cpu often shares a line with cpuacct.
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		var top string
		for controller := range strings.SplitSeq(fields[1], ",") {
			if controller != "cpu" && controller != "cpuacct" && controller != "memory" {
				continue
			}
			if top == "" {
				top, err = os.MkdirTemp(filepath.Join("/sys/fs/cgroup", controller, fields[2]), "ebb-test-")
				must(err)
				removeLater(top)
				dirs := []string{"kubepods"}
				for _, pod := range pods {
					dirs = append(dirs, "kubepods/pod"+string(pod.UID))
				}
				for _, dir := range dirs {
					must(os.Mkdir(filepath.Join(top, dir), 0o755))
					removeLater(filepath.Join(top, dir))
				}
			}
			must(os.Symlink(top, filepath.Join(root, controller)))
			linked++
		}
	}
	if linked < 3 {
		must(errors.New("the cpu, cpuacct and memory controllers are not all in v1"))
	}
	return root
}
