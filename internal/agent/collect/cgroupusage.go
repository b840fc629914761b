package collect

import (
	"bytes"
	"cmp"
	"os"
	"time"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Usage reads the figures without which a pod is unmeasured, and its RSS.
func (c *Cgroups) Usage(cgroup *PodCgroup) (sample.Cgroup, error) {
	cpuFile, cpuKey, cpuUnit := "/cpuacct.usage", "", time.Nanosecond
	usageFile, inactiveKey, rssKey := "/memory.usage_in_bytes", "total_inactive_file ", "total_rss "
	if cgroup.V2 {
		cpuFile, cpuKey, cpuUnit = "/cpu.stat", "usage_usec ", time.Microsecond
		usageFile, inactiveKey, rssKey = "/memory.current", "inactive_file ", "anon "
	}

	var usage sample.Cgroup
	cpu := c.buf.read(cgroup.CPUAcct + cpuFile)
	usage.CPUTime = time.Duration(cpu.count(cpu.line(cpuKey), int64(cpuUnit)))
	current := c.buf.read(cgroup.Memory + usageFile)
	inUse := current.count(current.line(""), 1)
	stat := c.buf.read(cgroup.Memory + "/memory.stat")
	// The two files are read in turn, so the cache can exceed the total.
	usage.WorkingSet = max(0, inUse-stat.count(stat.line(inactiveKey), 1))
	if err := cmp.Or(cpu.err, current.err, stat.err); err != nil {
		return sample.Cgroup{}, err
	}
	if rss := stat.count(stat.line(rssKey), 1); stat.err == nil {
		usage.RSS = &rss
	}
	return usage, nil
}

// MemoryPressure reads the share of the last 10 s in which a task of the cgroup
// waited for memory. Only v2 has it.
func (c *Cgroups) MemoryPressure(cgroup *PodCgroup) (*float64, error) {
	return c.buf.pressure(cgroup.Memory + "/memory.pressure")
}

// NUMAMemory reads the bytes that the cgroup holds on each NUMA node.
func (c *Cgroups) NUMAMemory(cgroup *PodCgroup) (map[int]int64, error) {
	keys, unit := []string{"hierarchical_total="}, int64(os.Getpagesize())
	if cgroup.V2 {
		keys, unit = []string{"anon ", "file "}, 1
	}
	f := c.buf.read(cgroup.Memory + "/memory.numa_stat")
	byNode := map[int]int64{}
	for _, key := range keys {
		for word := range bytes.FieldsSeq(f.line(key)) {
			// Words are N<node>=<count>, but v1 starts with the sum.
			if entry, ok := bytes.CutPrefix(word, []byte("N")); ok {
				node, count, _ := bytes.Cut(entry, []byte("="))
				id := int(f.count(node, 1))
				byNode[id] = resources.SaturatingAdd(byNode[id], f.count(count, unit))
			}
		}
	}
	if f.err != nil {
		return nil, f.err
	}
	return byNode, nil
}

// Holds reports whether a cgroup's file of one line reads as value.
func (c *Cgroups) Holds(dir, name, value string) bool {
	f := c.buf.read(dir + "/" + name)
	return string(f.line("")) == value
}
