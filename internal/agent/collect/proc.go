package collect

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/agent/kernfs"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

// Proc reads a proc file system.
type Proc struct{ Root string }

// StatPath names the file that the node's CPU counter comes from.
func (p *Proc) StatPath() string { return filepath.Join(p.Root, "stat") }

// Host reads the figures without which there is no sample.
func (p *Proc) Host() (sample.Host, error) {
	stat, statErr := readProc(p, "stat", procfs.FS.Stat)
	memory, memoryErr := readProc(p, "meminfo", procfs.FS.Meminfo)
	if err := cmp.Or(statErr, memoryErr); err != nil {
		return sample.Host{}, err
	}
	total, available, huge := ptr.Deref(memory.MemTotalBytes, 0), ptr.Deref(memory.MemAvailableBytes, math.MaxUint64), ptr.Deref(memory.HugetlbBytes, 0)
	// procfs takes a number without its unit, as in a line that was cut short, for bytes.
	if total == 0 || total > math.MaxInt64 || max(available, huge) > total || available != *memory.MemAvailable<<10 {
		return sample.Host{}, fmt.Errorf("read %s: MemTotal or MemAvailable is missing or cannot be right", filepath.Join(p.Root, "meminfo"))
	}
	// Guest time is part of user and nice. The sum may wrap around, after 292 CPU-years: differences stay right.
	cpu := stat.CPUTotal
	busyMillis := math.Round(1000 * (cpu.User + cpu.Nice + cpu.System + cpu.IRQ + cpu.SoftIRQ + cpu.Steal))
	return sample.Host{CPUTime: time.Duration(busyMillis) * time.Millisecond, MemTotal: int64(total), MemAvailable: int64(available), Hugetlb: int64(huge)}, nil
}

// Load reads the 1-minute load average.
func (p *Proc) Load() (*float64, error) {
	load, err := readProc(p, "loadavg", procfs.FS.LoadAvg)
	if err != nil {
		return nil, err
	}
	return &load.Load1, nil
}

// MemoryPressure reads the share of the last 10 s in which some task waited for memory.
func (p *Proc) MemoryPressure() (*float64, error) {
	return memoryPressure(new(kernfs.Buffer), p.Root, "pressure/memory") // Its format is that of a cgroup's.
}

// readProc names the file in any error.
func readProc[T any](p *Proc, name string, read func(procfs.FS) (T, error)) (value T, _ error) {
	proc, err := procfs.NewFS(p.Root)
	if err == nil {
		value, err = read(proc)
	}
	if err != nil {
		return value, fmt.Errorf("read %s: %w", filepath.Join(p.Root, name), err)
	}
	return value, nil
}
