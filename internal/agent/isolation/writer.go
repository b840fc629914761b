package isolation

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
	"k8s.io/klog/v2"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/kernfs"
)

const (
	periodMicros = 100_000
	// The kernel refuses a quota outside these bounds.
	minQuotaMicros = 1000
	maxQuotaMicros = 1<<44 - 1
	// maxMemoryBytes is below the largest limit, which the kernel would show as "max".
	maxMemoryBytes = 1 << 62
)

// A writer knows the cgroup files. It is not safe for concurrent use.
type writer struct {
	logger klog.Logger
	buf    kernfs.Buffer
}

// limitCPU writes a percentage of a limit, unless that is 0.
func (w *writer) limitCPU(cgroup *collect.Cgroup, milli, percent int64) error {
	if milli == 0 {
		return nil
	}
	// With this period, one percent of a millicore is a microsecond.
	quota := strconv.FormatInt(max(minQuotaMicros, min(milli, maxQuotaMicros/100)*percent), 10)
	period := strconv.Itoa(periodMicros)
	if cgroup.V2 {
		return w.set(cgroup.CPU, "cpu.max", quota+" "+period)
	}
	return cmp.Or(w.set(cgroup.CPU, "cpu.cfs_period_us", period), w.set(cgroup.CPU, "cpu.cfs_quota_us", quota))
}

// limitMemory writes a limit, unless that is 0, however much is in use.
func (w *writer) limitMemory(cgroup *collect.Cgroup, limit int64, overLimit func(refused bool)) error {
	if limit == 0 {
		return nil
	}
	// The kernel rounds down too, so anything else would always seem to differ.
	page := int64(os.Getpagesize())
	limit = max(page, min(limit, maxMemoryBytes)/page*page)
	name, value := cgroup.MemoryFiles().Limit, strconv.FormatInt(limit, 10)
	if w.buf.Holds(cgroup.Memory, name, value) {
		return nil
	}
	usage, _ := cgroup.Usage(&w.buf) // It is only for the event.
	err := w.set(cgroup.Memory, name, value)
	// Where v2 kills, v1 refuses.
	if refused := errors.Is(err, unix.EBUSY); refused || err == nil && usage.WorkingSet > limit {
		overLimit(refused)
		return nil
	}
	return err
}

// undoIdle also restores a BestEffort pod's weight, for the kernel sets the default one.
func (w *writer) undoIdle(cgroup *collect.Cgroup) error {
	if !w.buf.Holds(cgroup.CPU, "cpu.idle", "1") {
		return nil
	}
	name, least := "cpu.shares", "2"
	if cgroup.V2 {
		name, least = "cpu.weight", "1"
	}
	return cmp.Or(w.set(cgroup.CPU, "cpu.idle", "0"), w.set(cgroup.CPU, name, least))
}

// set writes a cgroup file unless it holds value already.
func (w *writer) set(dir, name, value string) error {
	if w.buf.Holds(dir, name, value) {
		return nil
	}
	err := w.buf.Write(dir, name, value)
	if err == nil {
		w.logger.V(2).Info("Limited a reclaimed pod", "cgroup", dir, "file", name, "value", value)
		return nil
	}
	if _, statErr := os.Stat(dir); errors.Is(statErr, fs.ErrNotExist) || errors.Is(err, unix.ENODEV) {
		return nil // The pod or container has just stopped.
	}
	return err
}
