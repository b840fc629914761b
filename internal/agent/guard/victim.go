package guard

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/kernfs"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

type victim struct {
	pod    *sample.Pod
	cgroup *collect.Cgroup
	// containers were its child cgroups when the guard was armed.
	containers []*collect.Cgroup
}

// holds returns what a kill frees, or 0 if that is unknown. Page cache counts as available already. Shared
// memory counts as far as it may be mapped: the rest is files in a tmpfs, which outlast the processes.
func (v victim) holds(buf *kernfs.Buffer) int64 {
	stat, names := buf.Read(v.cgroup.Memory, "memory.stat"), v.cgroup.MemoryFiles()
	return stat.Count(names.Anon, 1) + min(stat.Count(names.Shared, 1), stat.Count(names.Mapped, 1))
}

func (v victim) kill(buf *kernfs.Buffer) error {
	if !v.cgroup.V2 {
		return v.squeeze(buf)
	}
	err := buf.Write(v.cgroup.Memory, "cgroup.kill", "1")
	// A process frees its memory on its own CPU time. If these writes fail, that only takes longer.
	_ = buf.Write(v.cgroup.CPU, "cpu.max", "max")
	for _, container := range v.containers {
		_ = buf.Write(container.CPU, "cpu.max", "max")
	}
	if errors.Is(err, fs.ErrNotExist) { // Linux has it from 5.14.
		return buf.Write(v.cgroup.Memory, "memory.max", "0")
	}
	return err
}

// squeeze is the most that v1 allows: it refuses a limit below the use. The refused write drops the pod's page
// cache, its programs included. At a limit of what is left, the kernel kills in the pod as soon as that runs on.
func (v victim) squeeze(buf *kernfs.Buffer) error {
	names := v.cgroup.MemoryFiles()
	_ = buf.Write(v.cgroup.CPU, "cpu.cfs_quota_us", "-1")
	err := buf.Write(v.cgroup.Memory, names.Limit, "0")
	for attempt := 0; attempt < 5 && errors.Is(err, unix.EBUSY); attempt++ {
		usage := buf.Read(v.cgroup.Memory, names.Usage)
		err = buf.Write(v.cgroup.Memory, names.Limit, string(usage.Line("")))
	}
	return err
}
