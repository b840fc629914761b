package collect

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/cpuset"

	"github.com/ebb-scheduler/ebb/internal/agent/kernfs"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Sysfs reads the NUMA nodes from sysfs. It is not safe for concurrent use.
type Sysfs struct {
	Root string
	buf  kernfs.Buffer
}

func (s *Sysfs) path(format string, args ...any) string {
	return filepath.Join(s.Root, "devices", "system", fmt.Sprintf(format, args...))
}

// Memory reads the memory of every NUMA node, ordered by ID.
func (s *Sysfs) Memory() ([]sample.NUMAMemory, error) {
	entries, err := os.ReadDir(s.path("node"))
	if err != nil {
		return nil, err
	}
	var nodes []sample.NUMAMemory
	for _, entry := range entries {
		id, err := strconv.Atoi(strings.TrimPrefix(entry.Name(), "node"))
		if err != nil {
			continue // The folder also holds files such as "online".
		}
		f := s.buf.Read(s.path("node/node%d", id), "meminfo")
		prefix := fmt.Sprintf("Node %d ", id)
		nodes = append(nodes, sample.NUMAMemory{
			ID:        id,
			Total:     f.Kilobytes(prefix + "MemTotal:"),
			Available: resources.SaturatingAdd(f.Kilobytes(prefix+"MemFree:"), f.Kilobytes(prefix+"Inactive(file):")),
		})
		if f.Err != nil {
			return nil, f.Err
		}
	}
	slices.SortFunc(nodes, func(a, b sample.NUMAMemory) int { return a.ID - b.ID })
	return nodes, nil
}

// Topology reads the NUMA nodes that have CPUs, ordered by ID.
func (s *Sysfs) Topology() ([]sample.NUMANode, error) {
	memory, err := s.Memory()
	if err != nil {
		return nil, err
	}
	var nodes []sample.NUMANode
	for _, m := range memory {
		cpus, err := s.cpus(m.ID)
		if err != nil {
			return nil, err
		}
		if cpus.IsEmpty() {
			continue
		}
		socket, err := s.socket(cpus.List()[0])
		if err != nil {
			return nil, err
		}
		nodes = append(nodes, sample.NUMANode{ID: m.ID, Socket: socket, CPUs: cpus, MemoryBytes: m.Total})
	}
	return nodes, nil
}

func (s *Sysfs) cpus(node int) (cpuset.CPUSet, error) {
	f := s.buf.Read(s.path("node/node%d", node), "cpulist")
	cpus, err := cpuset.Parse(string(f.Line("")))
	if err != nil {
		f.Fail("%v", err)
	}
	return cpus, f.Err
}

func (s *Sysfs) socket(cpu int) (int, error) {
	f := s.buf.Read(s.path("cpu/cpu%d/topology", cpu), "physical_package_id")
	id := f.Line("")
	if string(id) == "-1" {
		return 0, nil // The kernel's default, where the platform does not tell.
	}
	socket := int(f.Parse(id, 1))
	return socket, f.Err
}
