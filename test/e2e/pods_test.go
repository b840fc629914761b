package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/internal/policy/convert"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// service returns an ordinary pod that runs the hog's steps. The guest's /go is mounted, for steps that wait.
func service(name, cpu, memory string, steps ...string) *objects.PodBuilder {
	return objects.OnlinePod(name, cpu, memory).With(func(pod *v1.Pod) {
		pod.Spec.RestartPolicy, pod.Spec.DNSPolicy, pod.Spec.AutomountServiceAccountToken = v1.RestartPolicyNever, v1.DNSDefault, new(false)
		c := &pod.Spec.Containers[0]
		c.Image, c.Args, c.Resources.Limits = hogImage, steps, nil
		mount(pod, "/go")
	})
}

// batch returns the same pod with the label that has it converted. It names the node, and so needs no offer.
func batch(name, cpu, memory string, steps ...string) *objects.PodBuilder {
	return service(name, cpu, memory, steps...).Label(convert.Label, "true").On(nodeName)
}

func mount(pod *v1.Pod, path string) {
	name := strings.TrimPrefix(path, "/")
	pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: name, VolumeSource: v1.VolumeSource{HostPath: &v1.HostPathVolumeSource{Path: path}}})
	pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, v1.VolumeMount{Name: name, MountPath: path, ReadOnly: true})
}

func guaranteed(pod *v1.Pod) {
	pod.Spec.Containers[0].Resources.Limits = pod.Spec.Containers[0].Resources.Requests
}

func (n *node) pods(namespace, selector string) (pods []*v1.Pod) {
	list, err := n.Client.CoreV1().Pods(namespace).List(n.Ctx, metav1.ListOptions{LabelSelector: selector})
	n.Must(err)
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	return pods
}

// start creates a pod, and waits until it runs.
func (n *node) start(builder *objects.PodBuilder) *v1.Pod {
	n.T.Helper()
	return n.waitPhase(n.AddPod(builder), v1.PodRunning)
}

func (n *node) waitPhase(pod *v1.Pod, phase v1.PodPhase) *v1.Pod {
	n.T.Helper()
	n.eventually(func() error {
		if pod = n.Current(pod); pod.Status.Phase != phase && podutil.IsPodTerminal(pod) {
			n.T.Fatalf("pod %s has ended, want it %s: %+v", pod.Name, phase, pod.Status)
		}
		return differs(fmt.Sprintf("phase of %s (%+v)", pod.Name, pod.Status), pod.Status.Phase, phase)
	})
	return pod
}

// waitOutput waits for a line of the pod's output that matches, and returns the last group.
func (n *node) waitOutput(pod *v1.Pod, pattern string) (found string) {
	n.T.Helper()
	n.eventually(func() error {
		output := n.sh(fmt.Sprintf("cat /var/log/pods/*_%s/*/*.log 2>&1 || true", pod.UID))
		match := regexp.MustCompile(pattern).FindStringSubmatch(output)
		if match == nil {
			return fmt.Errorf("pod %s has not printed %s:\n%s", pod.Name, pattern, output)
		}
		found = match[len(match)-1]
		return nil
	})
	return found
}

// cgroup returns the first line of each of these files of a pod's cgroup, with commas between them.
func (n *node) cgroup(pod *v1.Pod, files ...string) string {
	n.T.Helper()
	return n.sh(fmt.Sprintf("cd %s; cat %s | paste -sd,", cgroupOf(pod), strings.Join(files, " ")))
}

func cgroupOf(pod *v1.Pod) string {
	tier := "kubepods-besteffort.slice/kubepods-besteffort"
	if pod.Status.QOSClass == v1.PodQOSGuaranteed {
		tier = "kubepods"
	}
	return fmt.Sprintf("/sys/fs/cgroup/kubepods.slice/%s-pod%s.slice", tier, strings.ReplaceAll(string(pod.UID), "-", "_"))
}

// inContainer names a file of the first container's cgroup, for cgroup.
func inContainer(pod *v1.Pod, file string) string {
	_, id, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	return "cri-containerd-" + id + ".scope/" + file
}

// removals records the pods of the default namespace as they were when each was first seen to be deleted.
func (n *node) removals() func() []*v1.Pod {
	watcher, err := n.Client.CoreV1().Pods(metav1.NamespaceDefault).Watch(n.Ctx, metav1.ListOptions{})
	n.Must(err)
	n.T.Cleanup(watcher.Stop)
	var mu sync.Mutex
	var removed []*v1.Pod
	go func() {
		for event := range watcher.ResultChan() {
			mu.Lock()
			if pod, ok := event.Object.(*v1.Pod); ok && pod.DeletionTimestamp != nil && !slices.ContainsFunc(removed, func(p *v1.Pod) bool { return p.UID == pod.UID }) {
				removed = append(removed, pod)
			}
			mu.Unlock()
		}
	}()
	return func() []*v1.Pod {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(removed)
	}
}

// disruption returns the message of the pod's DisruptionTarget condition, which it must have.
func (n *node) disruption(pod *v1.Pod) string {
	n.T.Helper()
	_, condition := podutil.GetPodCondition(&pod.Status, v1.DisruptionTarget)
	if condition == nil {
		n.T.Fatalf("pod %s was removed without the condition DisruptionTarget", pod.Name)
	}
	return condition.Message
}

// protectBatch gives the batch pods a budget that allows nothing.
func (n *node) protectBatch() {
	n.Must(n.Apply(n.Ctx, `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: batch}
spec: {minAvailable: 100, selector: {matchLabels: {ebb.sh/reclaimed: "true"}}}`))
}
