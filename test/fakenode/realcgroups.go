package fakenode

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

// RealCgroups makes real cgroups for pods and their containers, laid out as by the kubelet's cgroupfs driver,
// and returns a folder that serves as their cgroup root. They lie below the test's own cgroups and go with
// the test. It skips the test where that is not allowed.
//
// In v2 a cgroup that holds a process cannot hand controllers down. So the test must run in a scope that
// is its own to rearrange: systemd-run --scope --unit=ebb-test --property=Delegate=yes go test ...
func RealCgroups(t testing.TB, pods ...*v1.Pod) (root string) {
	t.Helper()
	m := maker{t}
	memberships, err := os.ReadFile("/proc/self/cgroup")
	m.must(err)
	if own, isV2 := strings.CutPrefix(strings.TrimSpace(string(memberships)), "0::"); isV2 {
		return m.v2(filepath.Join("/sys/fs/cgroup", own), pods)
	}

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
				top = m.tree(filepath.Join("/sys/fs/cgroup", controller, fields[2]), pods, func(string) {})
			}
			m.must(os.Symlink(top, filepath.Join(root, controller)))
			linked++
		}
	}
	if linked < 3 {
		m.must(errors.New("the cpu, cpuacct and memory controllers are not all in one version"))
	}
	return root
}

type maker struct{ t testing.TB }

func (m maker) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Skipf("skipped, as this machine does not let the test make cgroups: %v", err)
	}
}

func (m maker) v2(own string, pods []*v1.Pod) (root string) {
	const leaf = "processes"
	scope := strings.TrimSuffix(own, "/"+leaf)
	if filepath.Base(scope) != "ebb-test.scope" {
		m.must(errors.New("run it under: systemd-run --scope --unit=ebb-test --property=Delegate=yes"))
	}
	m.must(os.MkdirAll(filepath.Join(scope, leaf), 0o755))
	processes, err := os.ReadFile(filepath.Join(scope, "cgroup.procs"))
	m.must(err)
	for pid := range bytes.Lines(processes) {
		_ = os.WriteFile(filepath.Join(scope, leaf, "cgroup.procs"), pid, 0) // It may have ended. One that stays fails the next step.
	}
	return m.tree(scope, pods, func(parent string) {
		m.must(os.WriteFile(filepath.Join(parent, "cgroup.subtree_control"), []byte("+cpu +memory"), 0))
	})
}

// tree returns a new cgroup in parent. It calls prepare for each cgroup that is about to get a child.
func (m maker) tree(parent string, pods []*v1.Pod, prepare func(string)) (top string) {
	top = filepath.Join(parent, "ebb-test-"+rand.Text())
	layout, dirs := &Node{}, []string{"", "kubepods", "kubepods/burstable", "kubepods/besteffort"}
	for _, pod := range pods {
		dirs = append(dirs, layout.cgroupOf(pod))
		for _, id := range containerIDs(pod) {
			dirs = append(dirs, layout.containerCgroup(pod, id))
		}
	}
	for _, dir := range dirs {
		dir = filepath.Join(top, dir)
		prepare(filepath.Dir(dir))
		m.must(os.Mkdir(dir, 0o755))
		m.t.Cleanup(func() {
			if err := os.Remove(dir); err != nil {
				m.t.Error(err)
			}
		})
	}
	return top
}
