package isolation

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/fakenode"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

const mi = 1 << 20

func TestOf(t *testing.T) {
	pod := func() *objects.PodBuilder { return objects.ReclaimedPod("p", "1000", "100Mi") }
	with := func(native objects.Resources) objects.Resources {
		native[resources.ReclaimedMilliCPU], native[resources.ReclaimedMemory] = "500", "50Mi"
		return native
	}
	for _, test := range []struct {
		name string
		pod  *objects.PodBuilder
		want resources.Amounts
	}{
		{"containers and sidecars add up", pod().Sidecar(objects.Lent("200", "10Mi")), resources.Amounts{1200, 110 * mi}},
		{"a larger init container decides", pod().Init(objects.Lent("3000", "10Mi")), resources.Amounts{3000, 100 * mi}},
		{"native overhead is added", pod().Overhead(objects.Native("250m", "20Mi")), resources.Amounts{1250, 120 * mi}},
		{"a legacy name counts", pod().Container(objects.Resources{resources.LegacyReclaimedMilliCPU: "500", resources.LegacyReclaimedMemory: "1Mi"}), resources.Amounts{1500, 101 * mi}},
		{"an init container without a limit lifts it", pod().Init(objects.Lent("", "10Mi")), resources.Amounts{0, 100 * mi}},
		{"so does a limit of 0, overhead or not", pod().Container(objects.Lent("1", "0")).Overhead(objects.Native("", "20Mi")), resources.Amounts{1001, 0}},
		{"a native limit is the kubelet's to enforce", pod().Container(with(objects.Native("1", ""))), resources.Amounts{0, 150 * mi}},
		{"a native limit of 0 is none", pod().Container(with(objects.Native("0", "0"))), resources.Amounts{1500, 150 * mi}},
		{"a pod-level limit is the kubelet's too", pod().With(func(p *v1.Pod) {
			p.Spec.Resources = &v1.ResourceRequirements{Limits: objects.Native("", "1Gi").List()}
		}), resources.Amounts{1000, 0}},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := LimitsOf(test.pod.Obj()); got != test.want {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnRealCgroups(t *testing.T) {
	const limit = 200_000_000 // Not a whole number of pages.
	tiny, huge := objects.ReclaimedPod("tiny", "1", fmt.Sprint(limit)).Obj(), objects.ReclaimedPod("huge", "9E", "7Ei").Obj()
	cgroups := &collect.Cgroups{Root: fakenode.RealCgroups(t, tiny, huge)}
	cgroup, err := cgroups.Find(tiny)
	must(t, err)

	// The shell waits to be moved, and then holds 16 MB.
	shell := exec.Command("sh", "-c", `read _; held=$(head -c 16000000 /dev/zero | tr '\0' x); echo full; read _`)
	stdin, err := shell.StdinPipe()
	must(t, err)
	stdout, err := shell.StdoutPipe()
	must(t, err)
	must(t, shell.Start())
	t.Cleanup(func() { _, _ = shell.Process.Kill(), shell.Wait() }) // It ends by that signal.
	for _, dir := range []string{cgroup.CPUAcct, cgroup.Memory} {
		must(t, os.WriteFile(filepath.Join(dir, "cgroup.procs"), fmt.Append(nil, shell.Process.Pid), 0))
	}
	_, err = fmt.Fprintln(stdin)
	must(t, err)
	_, err = bufio.NewReader(stdout).ReadString('\n')
	must(t, err)

	usage, err := cgroups.Usage(cgroup)
	must(t, err)
	byNode, err := cgroups.NUMAMemory(cgroup)
	must(t, err)
	var onNodes int64
	for _, held := range byNode {
		onNodes += held
	}
	for name, held := range map[string]int64{"working set": usage.WorkingSet, "RSS": *usage.RSS, "memory on NUMA nodes": onNodes} {
		if held < 14_000_000 || held > limit {
			t.Errorf("the %s is %d for a process that holds 16 MB", name, held)
		}
	}
	if usage.CPUTime <= 0 {
		t.Errorf("the CPU time is %s", usage.CPUTime)
	}

	must(t, Enforce(t.Context(), cgroups, []*sample.Pod{sample.Describe(tiny, qos.Classifier{}), sample.Describe(huge, qos.Classifier{})}))
	for file, want := range map[string]string{
		filepath.Join(cgroup.CPU, "cpu.cfs_quota_us"):         "1000",
		filepath.Join(cgroup.Memory, "memory.limit_in_bytes"): fmt.Sprint(limit - limit%os.Getpagesize()),
	} {
		if got, err := os.ReadFile(file); err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("%s holds %q, %v, want %s", file, got, err, want)
		}
	}
}

func TestAForgedMirrorPodLimitsNobody(t *testing.T) {
	const unlimited = "max 100000"
	batch := func() *objects.PodBuilder { return objects.ReclaimedPod("batch", "1", "") }
	root, uid := t.TempDir(), string(batch().Obj().UID)
	cpuMax := filepath.Join(root, "kubepods", "pod"+uid, "cpu.max")
	must(t, os.MkdirAll(filepath.Dir(cpuMax), 0o700))
	must(t, os.WriteFile(filepath.Join(root, "cgroup.controllers"), nil, 0o600))
	must(t, os.WriteFile(cpuMax, []byte(unlimited), 0o600))

	for _, step := range []struct {
		pod  *objects.PodBuilder
		want string
	}{
		{objects.ReclaimedPod("forged", "1", "").Annotation(v1.MirrorPodAnnotationKey, uid), unlimited},
		{batch(), "1000 100000"},
	} {
		pod := step.pod.Obj()
		must(t, Enforce(t.Context(), &collect.Cgroups{Root: root}, []*sample.Pod{sample.Describe(pod, qos.Classifier{})}))
		if got, err := os.ReadFile(cpuMax); err != nil || strings.TrimSpace(string(got)) != step.want {
			t.Errorf("after pod %s, cpu.max holds %q, %v, want %s", pod.Name, got, err, step.want)
		}
	}
}
