package oracle

import (
	"fmt"
	"math/rand/v2"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

const (
	mi = 1 << 20
	gi = 1 << 30

	hugePages v1.ResourceName = "hugepages-1Gi"
)

type policy struct {
	name, scope string
	reported    nodev1alpha1.TopologyPolicy
}

var policies = []policy{
	{"single-numa-node", "container", nodev1alpha1.TopologyPolicySingleNUMANodeContainerLevel},
	{"single-numa-node", "pod", nodev1alpha1.TopologyPolicySingleNUMANodePodLevel},
	{"restricted", "container", nodev1alpha1.TopologyPolicyRestrictedContainerLevel},
	{"restricted", "pod", nodev1alpha1.TopologyPolicyRestrictedPodLevel},
}

type machine struct {
	policy               policy
	pinsCPUs, pinsMemory bool
	sockets, threads     int
	// cpuStep divides every whole number of CPUs that is reserved or requested.
	cpuStep int
	// zones are in ID order.
	zones []zone
}

type zone struct {
	id, socket                        int
	cpus, reservedCPUs                int
	memory, reservedMemory, hugePages int64
}

// resources leaves out what the machine's kubelet does not pin.
func (m *machine) resources(cpus int, memory, huge int64) objects.Resources {
	r := objects.Resources{}
	if m.pinsCPUs {
		r[v1.ResourceCPU] = fmt.Sprint(cpus)
	}
	if m.pinsMemory {
		r[v1.ResourceMemory], r[hugePages] = fmt.Sprint(memory), fmt.Sprint(huge)
	}
	return r
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool          { return d.IntN(n) == 0 }
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

// machine returns 1 to 8 zones, which may differ in size and have gaps in their
// IDs. Sockets have equal numbers of CPUs, as the CPU manager assumes.
func (d dice) machine(p policy, splitCores bool) *machine {
	count := d.between(1, 8)
	m := &machine{policy: p, sockets: d.between(1, count), threads: d.between(1, 2), pinsCPUs: true, pinsMemory: true}
	for count%m.sockets != 0 {
		m.sockets--
	}
	m.cpuStep = m.threads
	if splitCores {
		m.threads, m.cpuStep = 2, 1
	}
	switch d.IntN(8) {
	case 0:
		m.pinsCPUs = false
	case 1, 2:
		m.pinsMemory = false
	}

	perSocket, interleaved, uneven := count/m.sockets, d.oneIn(4), d.oneIn(3)
	// The kubelet's search takes 2^(zones × resources) steps.
	withHugePages := count <= 4 && d.oneIn(2)
	cores, memory := make([]int, perSocket), int64(d.between(8, 32))*gi
	for i := range cores {
		if cores[i] = cores[0]; i == 0 || uneven {
			cores[i] = d.between(2, 8)
		}
	}
	id := 0
	for i := range count {
		socket, place := i/perSocket, i%perSocket
		if interleaved {
			socket, place = i%m.sockets, i/m.sockets
		}
		if d.oneIn(8) {
			id += d.between(1, 5)
		}
		z := zone{id: id, socket: socket, cpus: cores[place] * m.threads, memory: memory}
		if uneven {
			z.memory = int64(d.between(8, 32)) * gi
		}
		if withHugePages {
			z.hugePages = int64(d.between(0, 6)) * gi
		}
		if i == 0 || d.oneIn(4) {
			z.reservedCPUs, z.reservedMemory = d.between(1, 2)*m.cpuStep, int64(d.between(100, 2048))*mi
		}
		m.zones = append(m.zones, z)
		id++
	}
	return m
}

// pod returns the n-th pod to be bound to a machine. Most are Guaranteed, and
// some need more than a zone.
func (d dice) pod(m *machine, n int, onlySidecars bool) *v1.Pod {
	b := objects.Pod(fmt.Sprintf("pod-%d", n))
	for range d.IntN(4) * d.IntN(2) {
		if d.oneIn(3) || onlySidecars {
			b.Sidecar(d.requests(m))
		} else {
			b.Init(d.requests(m))
		}
	}
	for range 1 + d.IntN(3)*d.IntN(2) {
		b.Container(d.requests(m))
	}
	pod := b.Obj()
	switch d.IntN(40) {
	case 0, 1:
		delete(pod.Spec.Containers[0].Resources.Limits, v1.ResourceCPU)
	case 2:
		whole := objects.Native("1000", "1000Gi").List()
		pod.Spec.Resources = &v1.ResourceRequirements{Requests: whole, Limits: whole}
	case 3:
		pod.Spec.Overhead = objects.Native("2", "1Gi").List()
	}
	bound := metav1.NewTime(time.Unix(int64(n), 0))
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: bound}}
	return pod
}

func (d dice) requests(m *machine) objects.Resources {
	z := m.zones[d.IntN(len(m.zones))]
	// One factor for both, since the kubelet refuses unlike widths.
	zones := d.Float64() * d.Float64() * 0.7
	if d.oneIn(6) {
		zones = d.Float64() * float64(min(len(m.zones), 4))
	}
	part := func(whole int64) int64 { return int64(float64(whole)*zones*(0.7+0.6*d.Float64())) + 1 }

	r := objects.Native(fmt.Sprint(part(int64(z.cpus/m.cpuStep))*int64(m.cpuStep)), fmt.Sprintf("%dMi", part(z.memory/mi)))
	if d.oneIn(5) {
		r[v1.ResourceCPU] = fmt.Sprintf("%dm", d.IntN(4)*1000+d.between(1, 999))
	}
	switch {
	case d.oneIn(200):
		r[v1.ResourceMemory] = "1.1Gi"
	case d.oneIn(2):
		r[v1.ResourceMemory] = fmt.Sprintf("%dGi", part(z.memory/gi))
	}
	if z.hugePages > 0 && d.oneIn(3) {
		r[hugePages] = fmt.Sprintf("%dGi", d.IntN(2)*d.between(0, 4)+d.IntN(2))
	}
	return r
}
