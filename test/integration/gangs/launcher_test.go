package gangs

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func (w *world) patchNode(name, metadata string) *v1.Node {
	w.T.Helper()
	node, err := w.Client.CoreV1().Nodes().Patch(w.Ctx, name, types.MergePatchType, []byte(`{"metadata":`+metadata+`}`), metav1.PatchOptions{})
	w.Must(err)
	return node
}

func (w *world) offer(node, launchers string) *v1.Node {
	return w.patchNode(node, `{"annotations":{"ebb.sh/pod-launchers":"`+launchers+`"}}`)
}

func (w *world) bindsOn(node string, pod *v1.Pod) {
	w.T.Helper()
	if got := w.WaitBound(pod); got != node {
		w.T.Errorf("pod %s is on %s, want %s", pod.Name, got, node)
	}
}

func TestPodsKeepToNodesWithTheirLauncher(t *testing.T) {
	asking := func(name, launcher string) *objects.PodBuilder {
		return objects.Pod(name).Annotation(preempt.LauncherAnnotation, launcher)
	}
	w := newWorld(t, 2)
	w.offer("n2", "node-manager")
	w.start(config)
	w.bindsOn("n2", w.AddPod(asking("yarn", "node-manager")))
	w.bindsOn("n1", w.AddPod(pod("plain")))
	w.bindsOn("n1", w.AddPod(asking("empty", "")))

	second := w.AddPod(pod("second"))
	w.WaitRejected(second, "1 node(s) do not offer launcher kubelet")
	node := w.offer("n2", "docker, kubelet,node-manager")
	w.bindsOn("n2", second)
	w.WaitEvent(node, "InvalidAnnotation", `"docker"`, "ignored")

	typo := w.AddPod(asking("typo", "docker"))
	w.WaitRejected(typo, "2 node(s) do not offer launcher docker")
	w.WaitEvent(typo, "InvalidAnnotation", `"docker"`)
	w.UpdatePod(typo, func(p *v1.Pod) { p.Annotations[preempt.LauncherAnnotation] = "node-manager" })
	w.bindsOn("n2", typo)

	w.WaitRejected(w.AddPod(asking("odd", "a\x1b[2J")), `do not offer launcher "a\x1b[2J"`)
}

func TestSubClustersExample(t *testing.T) {
	w := newWorld(t, 3)
	w.patchNode("n2", `{"labels":{"example.com/sub-cluster":"training"}}`)
	w.patchNode("n3", `{"labels":{"example.com/sub-cluster":"serving"}}`)
	w.start(w.File("manifests/examples/sub-clusters.yaml"))

	w.bindsOn("n3", w.AddPod(pod("web").Scheduler("ebb-serving")))
	w.WaitRejected(w.AddPod(pod("urgent").Priority(100).Scheduler("ebb-serving")), "preemption: disabled for this profile")
	// The profiles share their account of gangs.
	w.group("g", 2)
	trainer, anywhere := w.AddPod(pod("trainer").In("g").Priority(1).Scheduler("ebb-training")), w.AddPod(pod("anywhere").In("g"))
	w.bindsOn("n2", trainer)
	w.bindsOn("n1", anywhere)
}
