// Package objects builds the API objects that tests and the demo use.
package objects

import (
	"strconv"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Resources are quantities as people write them. An empty one is left out.
type Resources map[v1.ResourceName]string

// Native returns CPU and memory.
func Native(cpu, memory string) Resources {
	return Resources{v1.ResourceCPU: cpu, v1.ResourceMemory: memory}
}

// Lent returns reclaimed millicores and memory.
func Lent(milliCPU, memory string) Resources {
	return Resources{resources.ReclaimedMilliCPU: milliCPU, resources.ReclaimedMemory: memory}
}

// List parses the quantities.
func (r Resources) List() v1.ResourceList {
	list := v1.ResourceList{}
	for name, quantity := range r {
		if quantity != "" {
			list[name] = resource.MustParse(quantity)
		}
	}
	return list
}

// PodBuilder builds a pod. Containers get limits equal to their requests.
type PodBuilder struct{ pod v1.Pod }

// Pod starts a pod in the default namespace, whose UID is its name.
func Pod(name string) *PodBuilder {
	return &PodBuilder{v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, UID: types.UID(name)}}}
}

// ReclaimedPod starts a reclaimed pod of one container.
func ReclaimedPod(name, milliCPU, memory string) *PodBuilder {
	return Pod(name).Level(qos.Reclaimed).Container(Lent(milliCPU, memory))
}

// OnlinePod starts a pod of one container, with no level annotation.
func OnlinePod(name, cpu, memory string) *PodBuilder {
	return Pod(name).Container(Native(cpu, memory))
}

// Obj returns the pod, with one empty container if it was given none.
func (b *PodBuilder) Obj() *v1.Pod {
	if len(b.pod.Spec.Containers) == 0 {
		b.Container(nil)
	}
	return b.pod.DeepCopy()
}

// With applies a change that has no method of its own.
func (b *PodBuilder) With(change func(*v1.Pod)) *PodBuilder {
	change(&b.pod)
	return b
}

// Level sets the QoS level annotation.
func (b *PodBuilder) Level(level qos.Level) *PodBuilder {
	return b.Annotation(qos.LevelAnnotation, string(level))
}

// Annotation sets an annotation.
func (b *PodBuilder) Annotation(key, value string) *PodBuilder {
	metav1.SetMetaDataAnnotation(&b.pod.ObjectMeta, key, value)
	return b
}

// Label sets a label.
func (b *PodBuilder) Label(key, value string) *PodBuilder {
	metav1.SetMetaDataLabel(&b.pod.ObjectMeta, key, value)
	return b
}

// Scheduler sets the scheduler's name.
func (b *PodBuilder) Scheduler(name string) *PodBuilder {
	b.pod.Spec.SchedulerName = name
	return b
}

// On creates the pod already bound.
func (b *PodBuilder) On(node string) *PodBuilder {
	b.pod.Spec.NodeName = node
	return b
}

// OnlyOn makes the scheduler consider no other nodes.
func (b *PodBuilder) OnlyOn(nodes ...string) *PodBuilder {
	among := v1.NodeSelectorRequirement{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: nodes}
	b.pod.Spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{among}}},
		},
	}}
	return b
}

// Running gives the pod and its containers that status. A container's ID is its name.
func (b *PodBuilder) Running() *PodBuilder {
	b.pod.Status.Phase = v1.PodRunning
	for _, c := range b.Obj().Spec.Containers {
		b.pod.Status.ContainerStatuses = append(b.pod.Status.ContainerStatuses, v1.ContainerStatus{Name: c.Name, ContainerID: "containerd://" + c.Name})
	}
	return b
}

// Named renames the pod.
func (b *PodBuilder) Named(name string) *PodBuilder {
	b.pod.Name, b.pod.UID = name, types.UID(name)
	return b
}

// Priority sets spec.priority.
func (b *PodBuilder) Priority(priority int32) *PodBuilder {
	b.pod.Spec.Priority = &priority
	return b
}

// StartedAt sets status.startTime.
func (b *PodBuilder) StartedAt(start time.Time) *PodBuilder {
	b.pod.Status.StartTime = &metav1.Time{Time: start}
	return b
}

// Tolerating tolerates every taint with that key.
func (b *PodBuilder) Tolerating(key string) *PodBuilder {
	b.pod.Spec.Tolerations = append(b.pod.Spec.Tolerations, v1.Toleration{Key: key, Operator: v1.TolerationOpExists})
	return b
}

// Container adds an app container.
func (b *PodBuilder) Container(requests Resources) *PodBuilder {
	b.pod.Spec.Containers = append(b.pod.Spec.Containers, b.container(requests))
	return b
}

// Init adds a plain init container.
func (b *PodBuilder) Init(requests Resources) *PodBuilder {
	b.pod.Spec.InitContainers = append(b.pod.Spec.InitContainers, b.container(requests))
	return b
}

// Sidecar adds an init container that keeps running.
func (b *PodBuilder) Sidecar(requests Resources) *PodBuilder {
	c := b.container(requests)
	c.RestartPolicy = ptr.To(v1.ContainerRestartPolicyAlways)
	b.pod.Spec.InitContainers = append(b.pod.Spec.InitContainers, c)
	return b
}

// Overhead sets spec.overhead.
func (b *PodBuilder) Overhead(overhead Resources) *PodBuilder {
	b.pod.Spec.Overhead = overhead.List()
	return b
}

func (b *PodBuilder) container(requests Resources) v1.Container {
	return v1.Container{
		Name:      "c" + strconv.Itoa(len(b.pod.Spec.InitContainers)+len(b.pod.Spec.Containers)),
		Image:     "app",
		Resources: v1.ResourceRequirements{Requests: requests.List(), Limits: requests.List()},
	}
}
