package host

import (
	"bytes"
	"path/filepath"
	"time"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
)

const (
	// clockTick is USER_HZ, which is 100 on every architecture that Kubernetes supports.
	clockTick = 10 * time.Millisecond
	// maxLoad is PID_MAX_LIMIT: no more tasks than that can wait.
	maxLoad = 1 << 22
)

// The columns of the cpu line in /proc/stat. Guest time follows, but is part of user and nice.
const (
	userColumn = iota
	niceColumn
	systemColumn
	idleColumn
	iowaitColumn
	irqColumn
	softIRQColumn
	stealColumn
)

// Proc reads a proc file system. It is not safe for concurrent use.
type Proc struct {
	Root string
	buf  buffer
}

// StatPath names the file that the node's CPU counter comes from.
func (p *Proc) StatPath() string { return filepath.Join(p.Root, "stat") }

// Host reads the figures without which there is no sample.
func (p *Proc) Host() (sample.Host, error) {
	cpuTime, err := p.cpuTime()
	if err != nil {
		return sample.Host{}, err
	}
	f := p.buf.read(filepath.Join(p.Root, "meminfo"))
	host := sample.Host{CPUTime: cpuTime, MemTotal: f.kilobytes("MemTotal:"), MemAvailable: f.kilobytes("MemAvailable:")}
	if _, found := f.lookup("Hugetlb:"); found {
		host.Hugetlb = f.kilobytes("Hugetlb:")
	}
	if host.MemTotal == 0 || max(host.MemAvailable, host.Hugetlb) > host.MemTotal {
		f.fail("MemTotal is less than its parts")
	}
	return host, f.err
}

func (p *Proc) cpuTime() (time.Duration, error) {
	f := p.buf.read(p.StatPath())
	columns := bytes.Fields(f.line("cpu "))
	if len(columns) <= stealColumn {
		f.fail("the cpu line has only %d columns", len(columns))
		return 0, f.err
	}
	// The sum may wrap around, after 292 CPU-years. Differences stay right.
	var busy time.Duration
	for _, column := range [...]int{userColumn, niceColumn, systemColumn, irqColumn, softIRQColumn, stealColumn} {
		busy += time.Duration(f.count(columns[column], 1)) * clockTick
	}
	return busy, f.err
}

// Load reads the 1-minute load average.
func (p *Proc) Load() (*float64, error) {
	f := p.buf.read(filepath.Join(p.Root, "loadavg"))
	return f.firstDecimal("", maxLoad)
}

// MemoryPressure reads the share of the last 10 s in which some task waited for memory.
func (p *Proc) MemoryPressure() (*float64, error) {
	return p.buf.pressure(filepath.Join(p.Root, "pressure", "memory"))
}
