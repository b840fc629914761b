package fastpath

import (
	"crypto/sha256"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/numa"
	"github.com/ebb-scheduler/ebb/internal/preempt"
	"github.com/ebb-scheduler/ebb/internal/qos"
)

// A shape is equal for pods that every local plugin treats alike. It leaves out
// names, labels and owners, so the pods of many workloads may share one.
//
// Upstream's pod signature will not do: it omits a host port's protocol and
// address, and how requests are split among containers.
type shape [sha256.Size]byte

func shapeOf(pod *v1.Pod, classifier qos.Classifier) (shape, error) {
	spec := &pod.Spec
	read := v1.Pod{
		Spec: v1.PodSpec{
			SchedulerName:  spec.SchedulerName,
			NodeName:       spec.NodeName,
			NodeSelector:   spec.NodeSelector,
			Affinity:       spec.Affinity,
			Tolerations:    spec.Tolerations,
			Overhead:       spec.Overhead,
			Resources:      spec.Resources,
			InitContainers: containerShapes(spec.InitContainers),
			Containers:     containerShapes(spec.Containers),
		},
		// Requests are the greater of the spec's and the status's.
		Status: pod.Status,
	}
	read.Status.Conditions = nil
	for _, condition := range pod.Status.Conditions {
		if condition.Type == v1.PodResizePending {
			read.Status.Conditions = append(read.Status.Conditions, condition)
		}
	}
	for _, volume := range spec.Volumes {
		if volume.Image != nil {
			read.Spec.Volumes = append(read.Spec.Volumes, volume)
		}
	}
	for key, value := range pod.Annotations {
		if isRead(key, classifier) {
			if read.Annotations == nil {
				read.Annotations = map[string]string{}
			}
			read.Annotations[key] = value
		}
	}
	encoded, err := read.Marshal() // It sorts maps.
	return sha256.Sum256(encoded), err
}

func containerShapes(containers []v1.Container) []v1.Container {
	shapes := make([]v1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		shapes[i] = v1.Container{Name: c.Name, Image: c.Image, Ports: c.Ports, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
	}
	return shapes
}

// isRead takes in whole prefixes, so that a plugin can start to read another of their keys.
func isRead(annotation string, classifier qos.Classifier) bool {
	return strings.HasPrefix(annotation, "katalyst.kubewharf.io/") || strings.HasPrefix(annotation, "ebb.sh/") ||
		annotation == preempt.LauncherAnnotation || annotation == numa.MainContainerAnnotation || classifier.Reads(annotation)
}
