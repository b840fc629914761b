package isolation

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// A container is a cgroup below a pod's. A program sees its own cgroup only, and sizes itself by the limits there.
type container struct {
	// name is empty if it is not known yet.
	name   string
	cgroup *collect.Cgroup
	limits resources.Amounts
}

// containersOf finds the limits for a pod's child cgroups. announced maps IDs to names.
func containersOf(pod *sample.Pod, children map[string]*collect.Cgroup, announced map[string]string) (containers []container) {
	names := maps.Clone(announced)
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if _, id, found := strings.Cut(status.ContainerID, "://"); found {
			names[id] = status.Name
		}
	}
	specs := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for dir, cgroup := range children {
		name := names[containerID(dir)]
		if i := slices.IndexFunc(specs, func(spec v1.Container) bool { return spec.Name == name }); i >= 0 {
			containers = append(containers, container{name, cgroup, sample.ContainerLimits(pod.Pod, &specs[i])})
		} else if pod.Status.Phase != v1.PodRunning {
			// The pod's limits are never too tight, and are right if it has one container.
			containers = append(containers, container{cgroup: cgroup, limits: pod.Limits})
		}
	}
	return containers
}

// containerID reads the name of a cgroup: the ID alone, or as in cri-containerd-ID.scope and crio-ID.
func containerID(dir string) string {
	if strings.HasPrefix(dir, "crio-conmon-") {
		return "" // It holds the container's monitor.
	}
	return strings.TrimSuffix(dir[strings.LastIndexByte(dir, '-')+1:], ".scope")
}
