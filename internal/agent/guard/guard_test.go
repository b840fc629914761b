package guard

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/kernfs"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/test/fakenode"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

const (
	mi    = 1 << 20
	floor = 3200 * mi
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a guard on a simulated node of 64Gi, with ten victims of 1000Mi.
type rig struct {
	*Guard
	t    *testing.T
	node *fakenode.Node
	pods []*sample.Pod
	now  time.Time
}

func newRig(t *testing.T) *rig {
	node, err := fakenode.New(fakenode.Machine{CPUs: 16, MemoryBytes: 64 << 30})
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	r := &rig{Guard: New(node.Path("proc"), collect.NewCgroups(node.Path("cgroup"))), t: t, node: node, now: time.Unix(1, 0)}
	for i := range 10 {
		r.pods = append(r.pods, sample.Describe(objects.ReclaimedPod(fmt.Sprint(i), "1", "1Gi").Running().Obj(), qos.Classifier{}))
		must(t, node.SetPod(r.pods[i].Pod, fakenode.Use{MemoryBytes: 1000 * mi}))
	}
	r.Arm(floor, r.pods)
	return r
}

func (r *rig) setAvailable(mebibytes int64) {
	must(r.t, r.node.Break("proc/meminfo", fmt.Sprintf("MemAvailable: %d kB\n", mebibytes<<10)))
}

// look checks once for each amount, 100 ms apart, and returns the names of the pods that were killed.
func (r *rig) look(availableMi ...int64) (killed string) {
	for _, available := range availableMi {
		r.setAvailable(available)
		r.now = r.now.Add(100 * time.Millisecond)
		r.Check(r.now)
	}
	for len(r.Kills) > 0 {
		kill := <-r.Kills
		must(r.t, kill.Err)
		killed += kill.Pod.Name
	}
	return killed
}

func (r *rig) holds(file, want string) bool {
	return new(kernfs.Buffer).Holds(r.node.Dir, file, want)
}

func TestWhenItKills(t *testing.T) {
	for name, test := range map[string]struct {
		available []int64
		want      string
	}{
		"not while there is time for an eviction":       {[]int64{1600, 1600, 1600}, ""},
		"below half of the floor, up to the floor":      {[]int64{1599}, "01"},
		"as many as the shortfall needs":                {[]int64{100}, "0123"},
		"not for a steady fall that stays above":        {[]int64{2400, 2350, 2300}, ""},
		"earlier, for one that would cross the line":    {[]int64{2400, 2200, 2000}, "012"},
		"not for a single step":                         {[]int64{30000, 30000, 1700, 1700}, ""},
		"not for a fast fall that is still far away":    {[]int64{30000, 20000, 10000, 2700}, ""},
		"nobody more for memory that is yet to be free": {[]int64{1599, 1599, 1590}, "01"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := newRig(t).look(test.available...); got != test.want {
				t.Errorf("it killed %q, want %q", got, test.want)
			}
		})
	}
}

func TestAKill(t *testing.T) {
	r := newRig(t)
	must(t, r.node.Remove(r.node.CgroupFile(r.pods[1].Pod, "cgroup.kill")))
	r.look(1599)
	for file, want := range map[string]string{
		r.node.CgroupFile(r.pods[0].Pod, "cgroup.kill"):      "1",
		r.node.CgroupFile(r.pods[0].Pod, "cpu.max"):          "max",
		r.node.ContainerFile(r.pods[0].Pod, "c0", "cpu.max"): "max",
		r.node.CgroupFile(r.pods[1].Pod, "memory.max"):       "0",
		r.node.CgroupFile(r.pods[2].Pod, "memory.max"):       "max",
	} {
		if !r.holds(file, want) {
			t.Errorf("%s does not hold %s", file, want)
		}
	}

	// Their memory is free, and the node is as short as before.
	must(t, errors.Join(r.node.RemovePod(r.pods[0].Pod), r.node.SetPod(r.pods[1].Pod, fakenode.Use{}), r.node.Advance(0)))
	if got := r.look(1599); got != "23" {
		t.Errorf("next it killed %q", got)
	}
}

func TestAVictimThatFreesNothingComesLast(t *testing.T) {
	r := newRig(t)
	r.Arm(floor, r.pods[:3])
	for _, want := range []string{"01", "20"} {
		if got := r.look(1599); got != want {
			t.Errorf("it killed %q, want %q", got, want)
		}
		r.now = r.now.Add(dyingFor)
	}
}

func TestThePodsCgroupCanRunOutFirst(t *testing.T) {
	r := newRig(t)
	set := func(file, format string, mebibytes int64) {
		must(t, r.node.Break("cgroup/kubepods/"+file, fmt.Sprintf(format, mebibytes*mi)))
	}
	set("memory.max", "%d\n", 40000)
	set("memory.current", "%d\n", 39900)
	set("memory.stat", "inactive_file 0\nactive_file 0\nslab_reclaimable %d\n", 1500)
	r.Arm(floor, r.pods)
	if got := r.look(20000); got != "" {
		t.Errorf("with cache to spare it killed %q", got)
	}
	set("memory.stat", "inactive_file 0\nactive_file 0\nslab_reclaimable %d\n", 1499)
	if got := r.look(20000); got != "01" {
		t.Errorf("it killed %q", got)
	}
}

func TestADamagedMeminfoKillsNobody(t *testing.T) {
	r := newRig(t)
	for _, content := range []string{"", "MemAvailable: 25", "MemAvailable: 25\n", "MemTotal: 1 kB\n", "MemAvailable: -1 kB\n"} {
		must(t, r.node.Break("proc/meminfo", content))
		if r.Check(r.now); len(r.Kills) > 0 {
			t.Fatalf("it killed for %q", content)
		}
	}
}

func TestItLooksMoreOftenAsMemoryRunsShort(t *testing.T) {
	for available, want := range map[int64]time.Duration{30000: time.Second, 1600 + 1024: 250 * time.Millisecond, 1601: minInterval} {
		r := newRig(t)
		r.setAvailable(available)
		if got := r.Check(r.now); got != want {
			t.Errorf("with %dMi it waits %s, want %s", available, got, want)
		}
	}
}

func TestItAllocatesNothing(t *testing.T) {
	r := newRig(t)
	r.setAvailable(100)
	allocations := testing.AllocsPerRun(20, func() {
		r.now = r.now.Add(dyingFor)
		r.Check(r.now)
	})
	if allocations > 0 || len(r.Kills) != 21*4 {
		t.Errorf("%g allocations for each check, and %d kills", allocations, len(r.Kills))
	}
}

func TestItKillsInRealCgroups(t *testing.T) {
	pod := sample.Describe(objects.ReclaimedPod("batch", "1", "1Gi").Running().Obj(), qos.Classifier{})
	cgroups := collect.NewCgroups(fakenode.RealCgroups(t, pod.Pod))
	cgroup, err := cgroups.Find(pod.Pod)
	must(t, err)
	ended := fakenode.HoldMemory(t, filepath.Join(cgroup.Memory, "c0"))

	g := New("/proc", cgroups)
	g.Arm(math.MaxInt64, []*sample.Pod{pod})
	// The kernel's statistics may lag.
	for deadline := time.After(time.Minute); ; {
		select {
		case <-ended:
			must(t, (<-g.Kills).Err)
			return
		case <-time.After(g.Check(time.Now())):
		case <-deadline:
			t.Fatal("the process lives")
		}
	}
}
