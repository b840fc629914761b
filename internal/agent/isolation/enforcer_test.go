package isolation

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	v1qos "k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/kernfs"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/test/fakenode"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func describe(builders ...*objects.PodBuilder) (pods []*sample.Pod) {
	for _, builder := range builders {
		pod := builder.Obj()
		pod.Status.QOSClass = v1qos.ComputePodQOS(pod)
		pods = append(pods, sample.Describe(pod, qos.Classifier{}))
	}
	return pods
}

func TestOnRealCgroups(t *testing.T) {
	const limit = 200_000_000 // Not a whole number of pages.
	pods := describe(objects.ReclaimedPod("tiny", "1", fmt.Sprint(limit)).Running(), objects.ReclaimedPod("huge", "9E", "7Ei").Running())
	cgroups := collect.NewCgroups(fakenode.RealCgroups(t, pods[0].Pod, pods[1].Pod))
	cgroup, err := cgroups.Find(pods[0].Pod)
	must(t, err)
	children, err := cgroup.Children()
	must(t, err)
	shell := fakenode.HoldMemory(t, children["c0"].CPUAcct, children["c0"].Memory)

	var buf kernfs.Buffer
	usage, err := cgroup.Usage(&buf)
	must(t, err)
	byNode, err := cgroup.NUMAMemory(&buf)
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

	var told []bool
	enforcer := NewEnforcer(cgroups, Options{Idle: true, OverLimit: func(_ *sample.Pod, refused bool) { told = append(told, refused) }})
	must(t, enforcer.Sync(t.Context(), pods))
	quotaFile, quota := "cpu.cfs_quota_us", "1000"
	if cgroup.V2 {
		quotaFile, quota = "cpu.max", "1000 100000"
	}
	memoryFile, memory := cgroup.MemoryFiles().Limit, fmt.Sprint(limit-limit%os.Getpagesize())
	if !buf.Holds(cgroup.CPU, quotaFile, quota) || !buf.Holds(cgroup.Memory, memoryFile, memory) || !buf.Holds(children["c0"].Memory, memoryFile, memory) {
		t.Errorf("the quota is not %s, or the pod's or container's memory limit is not %s", quota, memory)
	}
	if buf.Holds(cgroup.CPU, "cpu.idle", "1") != enforcer.Idles() || told != nil {
		t.Errorf("cpu.idle does not agree with Idles, which is %t, or the pod was over its limit: %v", enforcer.Idles(), told)
	}

	// v2 kills for a limit below the use, and v1 refuses it.
	must(t, enforcer.Sync(t.Context(), describe(objects.ReclaimedPod("tiny", "1000", "4Mi").Running())))
	if len(told) == 0 || told[0] == cgroup.V2 {
		t.Errorf("in v2: %t, the refusals are %v", cgroup.V2, told)
	}
	if cgroup.V2 {
		<-shell
	}
}

// rig is an Enforcer on a simulated node.
type rig struct {
	*Enforcer
	t    *testing.T
	node *fakenode.Node
}

func newRig(t *testing.T, machine fakenode.Machine, pods ...*sample.Pod) rig {
	machine.CPUs, machine.MemoryBytes = 16, 64<<30
	node, err := fakenode.New(machine)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	for _, pod := range pods {
		must(t, node.SetPod(pod.Pod, fakenode.Use{}))
	}
	return rig{NewEnforcer(collect.NewCgroups(node.Path("cgroup")), Options{Idle: true}), t, node}
}

// want compares files, each as name=value or container/name=value.
func (r rig) want(pod *sample.Pod, files ...string) {
	r.t.Helper()
	for _, file := range files {
		name, want, _ := strings.Cut(file, "=")
		path := r.node.CgroupFile(pod.Pod, name)
		if id, name, ok := strings.Cut(name, "/"); ok {
			path = r.node.ContainerFile(pod.Pod, id, name)
		}
		if got, err := os.ReadFile(r.node.Path(path)); err != nil || strings.TrimSpace(string(got)) != want {
			r.t.Errorf("%s of %s holds %q, %v, want %s", name, pod.Name, got, err, want)
		}
	}
}

func twoContainers() *objects.PodBuilder {
	return objects.ReclaimedPod("p", "1500", "1Gi").Container(objects.Lent("500", "512Mi"))
}

func TestSync(t *testing.T) {
	for name, test := range map[string]struct {
		machine fakenode.Machine
		pod     *objects.PodBuilder
		want    []string
	}{
		"the share is the pod's, and each container sees its whole limit": {fakenode.Machine{Systemd: true}, twoContainers().Running(), []string{
			"cpu.idle=1", "cpu.max=110000 100000", "memory.max=1610612736",
			"c0/cpu.max=150000 100000", "c0/memory.max=1073741824", "c1/cpu.max=50000 100000", "c1/memory.max=536870912",
		}},
		"in v1 a container has no quota": {fakenode.Machine{CgroupV1: true}, twoContainers().Running(), []string{
			"cpu.cfs_quota_us=110000", "c0/cpu.cfs_quota_us=-1", "c0/memory.limit_in_bytes=1073741824",
		}},
		"a terminating pod has its whole limit": {pod: twoContainers().Running().With(func(p *v1.Pod) { p.DeletionTimestamp = &metav1.Time{} }), want: []string{"cpu.max=200000 100000"}},
		"tiny limits are raised to the kernel's least": {pod: objects.ReclaimedPod("p", "5", "1").Running(), want: []string{
			"c0/cpu.max=1000 100000", fmt.Sprint("c0/memory.max=", os.Getpagesize()),
		}},
		"a container with native limits leaves the pod alone": {pod: twoContainers().Container(objects.Native("1", "1Gi")).Running(), want: []string{
			"cpu.idle=0", "cpu.max=max 100000", "memory.max=max", "c0/cpu.max=150000 100000", "c1/memory.max=536870912", "c2/memory.max=max",
		}},
		"a pod whose cgroup has no child is still being set up": {pod: twoContainers(), want: []string{"cpu.idle=0", "memory.max=max"}},
		"a forged mirror pod limits nobody":                     {pod: twoContainers().Annotation(v1.MirrorPodAnnotationKey, "other").Running(), want: []string{"cpu.idle=0", "cpu.max=max 100000"}},
		"nor is an online pod limited":                          {pod: objects.Pod("web").Running(), want: []string{"cpu.idle=0"}},
	} {
		t.Run(name, func(t *testing.T) {
			pods := describe(test.pod)
			r := newRig(t, test.machine, pods...)
			r.SetShare(55)
			must(t, r.Sync(t.Context(), pods))
			r.want(pods[0], test.want...)
		})
	}
}

func TestAStartingPod(t *testing.T) {
	pods := describe(twoContainers().With(func(p *v1.Pod) { p.Status.Phase = v1.PodPending }))
	r, pod, start := newRig(t, fakenode.Machine{Systemd: true}, pods...), pods[0], time.Unix(1, 0)
	later := start.Add(time.Hour)
	if !r.Starting(t.Context(), pods, start) || !r.Starting(t.Context(), pods, later) {
		t.Error("a pod without limits is not watched")
	}

	must(t, r.node.AddContainer(pod.Pod, "abc"))
	r.Starting(t.Context(), pods, later)
	r.want(pod, "memory.max=1610612736", "abc/memory.max=1610612736")
	if r.Starting(t.Context(), pods, later.Add(startWindow)) {
		t.Error("a pod that stays Pending is watched for good")
	}

	// The runtime names the container before the status does, and maybe before a Sync lists the pod.
	must(t, r.LimitContainer(t.Context(), pod, "abc", "c1"))
	must(t, errors.Join(r.Sync(t.Context(), nil), r.Sync(t.Context(), pods)))
	r.want(pod, "abc/memory.max=536870912", "abc/cpu.max=50000 100000")
	if err := r.LimitContainer(t.Context(), pod, "elsewhere", "c0"); err == nil {
		t.Error("a container without a cgroup counts as limited")
	}
	must(t, errors.Join(r.Sync(t.Context(), nil), r.Sync(t.Context(), nil)))
	if len(r.pods) > 0 {
		t.Error("a pod that has gone is remembered")
	}
}

func TestIdlePriorityIsUndone(t *testing.T) {
	for name, spoil := range map[string]func(rig, *sample.Pod){
		"where its weight reads 0": func(r rig, pod *sample.Pod) { must(t, r.node.Break(r.node.CgroupFile(pod.Pod, "cpu.weight"), "0\n")) },
		"when it is turned off": func(r rig, pod *sample.Pod) {
			must(t, r.node.Break(r.node.CgroupFile(pod.Pod, "cpu.idle"), "1\n"))
			r.options.Idle = false
		},
	} {
		t.Run(name, func(t *testing.T) {
			pods := describe(twoContainers().Running(), twoContainers().Named("next").Running())
			r := newRig(t, fakenode.Machine{}, pods...)
			spoil(r, pods[0])
			must(t, r.Sync(t.Context(), pods))
			r.want(pods[0], "cpu.idle=0", "cpu.weight=1", "cpu.max=200000 100000")
			r.want(pods[1], "cpu.idle=0")
		})
	}
}

func TestContainerID(t *testing.T) {
	for dir, want := range map[string]string{"0f": "0f", "cri-containerd-0f.scope": "0f", "crio-0f": "0f", "crio-0f.scope": "0f", "crio-conmon-0f.scope": ""} {
		if got := containerID(dir); got != want {
			t.Errorf("%s gives %q, want %q", dir, got, want)
		}
	}
}
