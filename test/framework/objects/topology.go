package objects

import (
	"strconv"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
)

// NUMABound makes the pod dedicated and binds it to NUMA zones.
func (b *PodBuilder) NUMABound() *PodBuilder {
	return b.Level(qos.Dedicated).Annotation(string(qos.MemoryEnhancement), `{"numa_binding": "true"}`)
}

// NUMAExclusive is NUMABound, with the zones to the pod alone.
func (b *PodBuilder) NUMAExclusive() *PodBuilder {
	return b.Level(qos.Dedicated).Annotation(string(qos.MemoryEnhancement), `{"numa_binding": "true", "numa_exclusive": "true"}`)
}

// ZonesBuilder builds a CustomNodeResource that reports NUMA zones.
type ZonesBuilder struct {
	cnr   *nodev1alpha1.CustomNodeResource
	zones []*nodev1alpha1.TopologyZone
}

// Zones starts the report of a node that lends nothing.
func Zones(node string, policy nodev1alpha1.TopologyPolicy) *ZonesBuilder {
	b := &ZonesBuilder{cnr: CNR(node, nil)}
	b.cnr.Status.TopologyPolicy = policy
	return b
}

// Socket adds a socket with zones of these allocatables. IDs count up from 0.
func (b *ZonesBuilder) Socket(zones ...Resources) *ZonesBuilder {
	socket := &nodev1alpha1.TopologyZone{Type: nodev1alpha1.TopologyTypeSocket, Name: strconv.Itoa(len(b.cnr.Status.TopologyZone))}
	for _, allocatable := range zones {
		zone := &nodev1alpha1.TopologyZone{
			Type:      nodev1alpha1.TopologyTypeNuma,
			Name:      strconv.Itoa(len(b.zones)),
			Resources: nodev1alpha1.Resources{Allocatable: new(allocatable.List())},
		}
		socket.Children, b.zones = append(socket.Children, zone), append(b.zones, zone)
	}
	b.cnr.Status.TopologyZone = append(b.cnr.Status.TopologyZone, socket)
	return b
}

// Pinning says that the node has a vanilla kubelet, which pins these resources.
func (b *ZonesBuilder) Pinning(resources string) *ZonesBuilder {
	metav1.SetMetaDataAnnotation(&b.cnr.ObjectMeta, report.PinsAnnotation, resources)
	return b
}

// With changes a zone in a way that has no method of its own.
func (b *ZonesBuilder) With(zone int, change func(*nodev1alpha1.TopologyZone)) *ZonesBuilder {
	change(b.zones[zone])
	return b
}

// Listing adds an allocation of a pod to a zone.
func (b *ZonesBuilder) Listing(zone int, pod *v1.Pod, requests Resources) *ZonesBuilder {
	return b.Allocation(zone, pod.Namespace+"/"+pod.Name+"/"+string(pod.UID), requests)
}

// Allocation adds an allocation of any consumer to a zone.
func (b *ZonesBuilder) Allocation(zone int, consumer string, requests Resources) *ZonesBuilder {
	z := b.zones[zone]
	z.Allocations = append(z.Allocations, &nodev1alpha1.Allocation{Consumer: consumer, Requests: new(requests.List())})
	return b
}

// Obj returns the CustomNodeResource.
func (b *ZonesBuilder) Obj() *nodev1alpha1.CustomNodeResource { return b.cnr.DeepCopy() }

// Unstructured returns it as the scheduler receives it.
func (b *ZonesBuilder) Unstructured() *unstructured.Unstructured {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(b.cnr)
	utilruntime.Must(err)
	return &unstructured.Unstructured{Object: fields}
}

// Topology returns the zones as the scheduler parses them.
func (b *ZonesBuilder) Topology() *report.Topology { return &report.Parse(b.Unstructured()).Topology }
