package e2e

import (
	"errors"
	"regexp"
	"slices"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

const (
	gpu = "example.com/gpu"
	// staticManagers leave one CPU in zone 0, and two in zone 1.
	staticManagers = `
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cpuManagerPolicy: static
reservedSystemCPUs: "0"
memoryManagerPolicy: Static
kubeReserved: {memory: 200Mi}
reservedMemory: [{numaNode: 0, limits: {memory: 300Mi}}]`
)

func (n *node) waitPolicy(policy nodev1alpha1.TopologyPolicy) {
	n.T.Helper()
	n.eventually(func() error { return differs("policy", n.report().Topology.Policy, policy) })
}

func pinning(n *node) {
	dedicated := func(name, cpu, enhancement string) *objects.PodBuilder {
		return service(name, cpu, "256Mi").With(guaranteed).Level(qos.Dedicated).Annotation(string(qos.MemoryEnhancement), enhancement)
	}
	bound := n.AddPod(dedicated("bound", "2", `{"numa_binding": "true"}`))
	n.WaitRejected(bound, "do not pin CPUs")
	n.clear()

	// The file is replaced by a rename.
	n.sh(`cd /etc/kubernetes; (cat kubelet.yaml; echo 'topologyManagerPolicy: restricted') >new; mv new kubelet.yaml; systemctl restart kubelet`)
	n.waitPolicy(nodev1alpha1.TopologyPolicyRestrictedContainerLevel)

	// While the kubelet is away, the last policy stays and the node is named.
	n.sh("systemctl stop kubelet")
	n.eventually(func() error { return differs("warning", n.report().Warns(report.KubeletConfigUnread), true) })
	n.waitPolicy(nodev1alpha1.TopologyPolicyRestrictedContainerLevel)
	if output := n.check(); !regexp.MustCompile(`configuration cannot be read.*\s+` + nodeName).MatchString(output) {
		n.T.Errorf("check does not name the node:\n%s", output)
	}

	// A drop-in file wins.
	n.sh("cat >/etc/kubernetes/kubelet.d/10-numa.conf <<END" + staticManagers + "\ntopologyManagerPolicy: single-numa-node\nEND\n" +
		"rm /var/lib/kubelet/*_manager_state /var/lib/kubelet/device-plugins/kubelet.sock -f; systemctl start kubelet")
	n.waitPolicy(nodev1alpha1.TopologyPolicySingleNUMANodeContainerLevel)
	n.sh("systemd-run device-plugin")
	n.eventually(func() error {
		topology := n.report().Topology
		return errors.Join(differs("pins", topology.Pins.String(), "cpu,memory"),
			differs("the zones list the device", slices.Contains(topology.Resources, gpu), true),
			differs("the Node lists it", n.object().Status.Allocatable.Name(gpu, "").Value(), 1))
	})

	// What ebb refuses, the kubelet would fail.
	withGPU := func(pod *v1.Pod) { pod.Spec.Containers[0].Resources.Requests[gpu] = resource.MustParse("1") }
	for name, pod := range map[string]func() *objects.PodBuilder{
		"far-from-gpu": func() *objects.PodBuilder { return service("", "2", "256Mi").With(withGPU) },
		"two-zones":    func() *objects.PodBuilder { return service("", "1", "2200Mi") },
	} {
		waiting := n.AddPod(pod().Named(name).With(guaranteed))
		n.WaitRejected(waiting, "cannot align container")
		n.DeletePod(waiting)
		forced := n.waitPhase(n.AddPod(pod().Named(name+"-forced").With(guaranteed).On(nodeName)), v1.PodFailed)
		expect(n, "the kubelet's verdict on "+name, forced.Status.Reason, "TopologyAffinityError")
	}

	// What it places, the kubelet pins there. The CPU manager then updates all other containers.
	shared := n.start(batch("shared", "1500m", "256Mi"))
	near := n.start(service("near-gpu", "1", "256Mi").With(withGPU).With(guaranteed))
	expect(n, "CPUs and memory beside the device", n.cgroup(near, inContainer(near, "cpuset.cpus"), inContainer(near, "cpuset.mems")), "1,0")
	n.eventually(func() error {
		return differs("shared CPUs", n.cgroup(shared, inContainer(shared, "cpuset.cpus")), "0,2-3")
	})
	n.eventually(func() error { return n.isLimited(shared) })
	n.clear()

	bound = n.start(dedicated("bound", "2", `{"numa_binding": "true"}`))
	expect(n, "CPUs and memory of the bound pod", n.cgroup(bound, inContainer(bound, "cpuset.cpus"), inContainer(bound, "cpuset.mems")), "2-3,1")
	n.eventually(func() error { return differs("pods in zone 1", len(n.report().Topology.Zones[1].Allocations), 1) })
	expect(n, "warnings about it", len(n.Events(bound, report.ReasonNUMANotEnforced)), 0)
}
