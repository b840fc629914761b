package host

import (
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/procfs"
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/test/fuzzing"
	"github.com/ebb-scheduler/ebb/test/objects"
	"github.com/ebb-scheduler/ebb/test/simnode"
)

const gi = simnode.Gi

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// busyNode has run a pod for a minute.
func busyNode(t testing.TB, machine simnode.Machine) (*simnode.Node, *v1.Pod) {
	machine.CPUs, machine.MemoryBytes, machine.NUMANodes = 16, 64*gi, 2
	node, err := simnode.New(machine)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	pod := objects.Pod("6f1c-42").Obj()
	must(t, node.SetPod(pod, simnode.Use{MilliCPU: 1500, MemoryBytes: 3 * gi, NUMANode: 1, Stall: 2.5}))
	node.SetSystem(simnode.Use{MilliCPU: 500, MemoryBytes: gi, Stall: 17.25})
	node.SetLoad(12.5)
	must(t, node.Advance(time.Minute))
	return node, pod
}

// snapshotOfProc copies this machine's files, so that two readers see the same.
func snapshotOfProc(t *testing.T) string {
	if runtime.GOOS != "linux" {
		t.Skip("skipped, as there is no /proc")
	}
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "pressure"), 0o755))
	for _, name := range []string{"stat", "meminfo", "loadavg", "pressure/memory"} {
		if text, err := os.ReadFile(filepath.Join("/proc", name)); err == nil {
			must(t, os.WriteFile(filepath.Join(dir, name), text, 0o644))
		}
	}
	return dir
}

func TestProcAgreesWithProcfs(t *testing.T) {
	for name, root := range map[string]func(*testing.T) string{
		"on this machine": snapshotOfProc,
		"on a simulated node": func(t *testing.T) string {
			node, _ := busyNode(t, simnode.Machine{})
			return node.Path("proc")
		},
	} {
		t.Run(name, func(t *testing.T) {
			proc := Proc{Root: root(t)}
			got, err := proc.Host()
			must(t, err)
			got.Load, err = proc.Load()
			must(t, err)
			got.MemoryPressure, _ = proc.MemoryPressure() // Not every kernel has it.

			library, err := procfs.NewFS(proc.Root)
			must(t, err)
			stat, statErr := library.Stat()
			memory, memoryErr := library.Meminfo()
			load, loadErr := library.LoadAvg()
			must(t, errors.Join(statErr, memoryErr, loadErr))
			cpu := stat.CPUTotal
			want := sample.Host{
				CPUTime:      time.Duration(math.Round(100*(cpu.User+cpu.Nice+cpu.System+cpu.IRQ+cpu.SoftIRQ+cpu.Steal))) * 10 * time.Millisecond,
				MemTotal:     int64(*memory.MemTotalBytes),
				MemAvailable: int64(*memory.MemAvailableBytes),
				Load:         &load.Load1,
			}
			if memory.HugetlbBytes != nil {
				want.Hugetlb = int64(*memory.HugetlbBytes)
			}
			if pressure, err := library.PSIStatsForResource("memory"); err == nil {
				want.MemoryPressure = &pressure.Some.Avg10
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-procfs +ours):\n%s", diff)
			}
		})
	}
}

func TestThisMachinesSysfs(t *testing.T) {
	nodes, err := (&Sysfs{Root: "/sys"}).Topology()
	if errors.Is(err, os.ErrNotExist) {
		t.Skipf("skipped, as this machine shows no NUMA nodes: %v", err)
	}
	must(t, err)
	var cpus int
	var memory int64
	for _, node := range nodes {
		cpus, memory = cpus+node.CPUs.Size(), memory+node.MemoryBytes
	}
	if cpus < runtime.NumCPU() || memory < 1<<28 {
		t.Errorf("found %d CPUs and %d bytes on a machine of at least %d CPUs", cpus, memory, runtime.NumCPU())
	}
}

func TestCgroupUsage(t *testing.T) {
	for name, machine := range map[string]simnode.Machine{"v1": {CgroupV1: true}, "v2": {Systemd: true}} {
		t.Run(name, func(t *testing.T) {
			node, pod := busyNode(t, machine)
			cgroups := Cgroups{Root: node.Path("cgroup")}
			cgroup, err := cgroups.Find(pod)
			must(t, err)
			got, err := cgroups.Usage(cgroup)
			must(t, err)
			got.NUMAMemory, err = cgroups.NUMAMemory(cgroup)
			must(t, err)
			want := sample.Cgroup{CPUTime: 90 * time.Second, WorkingSet: 3 * gi, RSS: new(int64(3 * gi)), NUMAMemory: map[int]int64{0: 0, 1: 3*gi + 64<<20}}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestFindFollowsTheKubeletsNames(t *testing.T) {
	for _, test := range []struct{ kubeletRoot, dir string }{
		{"", "kubepods/pod6f1c-42"},
		{"/", "kubepods/burstable/pod6f1c-42"},
		{"/", "kubepods.slice/kubepods-pod6f1c_42.slice"},
		{"/", "kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod6f1c_42.slice"},
		{"/kubelet", "kubelet/kubepods/besteffort/pod6f1c-42"},
		{"/kubelet", "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-pod6f1c_42.slice"},
	} {
		root := t.TempDir()
		must(t, errors.Join(os.MkdirAll(filepath.Join(root, test.dir), 0o755), os.WriteFile(filepath.Join(root, "cgroup.controllers"), nil, 0o644)))
		cgroups := Cgroups{Root: root, KubeletRoot: test.kubeletRoot}
		if cgroup, err := cgroups.Find(objects.Pod("6f1c-42").Obj()); err != nil || cgroup.CPU != filepath.Join(root, test.dir) {
			t.Errorf("%s: got %+v, %v", test.dir, cgroup, err)
		}
		if cgroup, err := cgroups.Find(objects.Pod("other").Annotation(v1.MirrorPodAnnotationKey, "x/..").Obj()); !errors.Is(err, ErrNoCgroup) {
			t.Errorf("%s: a UID that is a path gives %+v, %v", test.dir, cgroup, err)
		}
	}
}

// readAll returns each reader's result, or nil where it fails.
func readAll(node *simnode.Node, pod *v1.Pod) []any {
	result := func(value any, err error) any {
		if err != nil {
			return nil
		}
		return value
	}
	proc, sysfs, cgroups := Proc{Root: node.Path("proc")}, Sysfs{Root: node.Path("sys")}, Cgroups{Root: node.Path("cgroup")}
	cgroup, _ := cgroups.Find(pod) // Its folder stays.
	return []any{
		result(proc.Host()), result(proc.Load()), result(proc.MemoryPressure()), result(sysfs.Memory()), result(sysfs.Topology()),
		result(cgroups.Usage(cgroup)), result(cgroups.NUMAMemory(cgroup)), result(cgroups.MemoryPressure(cgroup)),
	}
}

func parsedFiles(node *simnode.Node, pod *v1.Pod) []string {
	files := []string{
		"proc/stat", "proc/meminfo", "proc/loadavg", "proc/pressure/memory",
		"sys/devices/system/node/node1/meminfo", "sys/devices/system/node/node1/cpulist", "sys/devices/system/cpu/cpu8/topology/physical_package_id",
	}
	for _, name := range strings.Fields("cpu.stat memory.current memory.stat memory.numa_stat memory.pressure") {
		files = append(files, node.CgroupFile(pod, name))
	}
	return files
}

func TestTruncatedFilesGiveTheRightValueOrNone(t *testing.T) {
	node, pod := busyNode(t, simnode.Machine{})
	want := readAll(node, pod)
	if slices.Contains(want, nil) {
		t.Fatalf("the whole files give %v", want)
	}
	for _, name := range parsedFiles(node, pod) {
		whole, err := os.ReadFile(node.Path(name))
		must(t, err)
		for length := len(whole) - 1; length >= 0; length-- {
			must(t, os.Truncate(node.Path(name), int64(length)))
			for i, got := range readAll(node, pod) {
				if got != nil && !reflect.DeepEqual(got, want[i]) {
					t.Fatalf("%s cut to %q gives %+v, want %+v or an error", name, whole[:length], got, want[i])
				}
			}
		}
		must(t, os.WriteFile(node.Path(name), whole, 0o644))
	}
}

func TestCPUListThatRepeatsItselfIsRefused(t *testing.T) {
	node, _ := busyNode(t, simnode.Machine{})
	const list = "sys/devices/system/node/node1/cpulist"
	must(t, node.Break(list, strings.Repeat("8-60000,", 100_000)+"8\n"))
	if _, err := (&Sysfs{Root: node.Path("sys")}).Topology(); err == nil || !strings.Contains(err.Error(), list) {
		t.Errorf("got %v, want an error that names %s", err, list)
	}
}

// FuzzGarbledFiles puts any content in one of the files, in cgroup v2 or v1.
func FuzzGarbledFiles(f *testing.F) {
	type target struct {
		node *simnode.Node
		pod  *v1.Pod
		path string
	}
	var targets []target
	node, pod := busyNode(f, simnode.Machine{})
	for _, name := range parsedFiles(node, pod) {
		targets = append(targets, target{node, pod, node.Path(name)})
	}
	node, pod = busyNode(f, simnode.Machine{CgroupV1: true})
	for _, name := range strings.Fields("cpuacct.usage memory.usage_in_bytes memory.stat memory.numa_stat") {
		targets = append(targets, target{node, pod, node.Path(node.CgroupFile(pod, name))})
	}
	const most = "9007199254740991"
	for i, target := range targets {
		whole, err := os.ReadFile(target.path)
		must(f, err)
		for _, content := range []string{
			string(whole), "0-99999999999\n", "7-3\n", "anon N=\nfile N1\n", "-5\n", "cpu  1 2\n", "MemTotal:\n", "some avg10=\n", "\n",
			"anon N0=9223372036854775807\nfile N0=1\n", "Node 1 MemTotal: 1 kB\nNode 1 MemFree: " + most + " kB\nNode 1 Inactive(file): " + most + " kB\n",
		} {
			f.Add(uint8(i), content)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, content string) {
		target := targets[int(which)%len(targets)]
		whole, err := os.ReadFile(target.path)
		must(t, errors.Join(err, os.WriteFile(target.path, []byte(content), 0o644)))
		defer func() { must(t, os.WriteFile(target.path, whole, 0o644)) }()
		fuzzing.Bounded(t, len(content), func() {
			for _, got := range readAll(target.node, target.pod) {
				if slices.ContainsFunc(amountsIn(got), func(n int64) bool { return n < 0 }) {
					t.Errorf("%s holding %q gives %+v", target.path, content, got)
				}
			}
		})
	})
}

// amountsIn returns the figures of a reader's result that cannot be negative.
func amountsIn(result any) (amounts []int64) {
	switch r := result.(type) {
	case sample.Host:
		return []int64{r.MemAvailable, r.Hugetlb, r.MemTotal - r.MemAvailable}
	case sample.Cgroup:
		return []int64{r.WorkingSet, int64(r.CPUTime)}
	case *float64:
		return []int64{int64(math.Floor(*r))}
	case map[int]int64:
		return slices.Collect(maps.Values(r))
	case []sample.NUMAMemory:
		for _, node := range r {
			amounts = append(amounts, node.Total, node.Available)
		}
	}
	return amounts
}
