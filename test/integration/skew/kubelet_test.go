package skew

import (
	"fmt"
	"testing"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func patchNode(e *testenv.Env, node, patch string, subresources ...string) {
	e.T.Helper()
	_, err := e.Client.CoreV1().Nodes().Patch(e.Ctx, node, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	e.Must(err)
}

func TestOldKubeletGetsNoInitContainerThatBorrows(t *testing.T) {
	e := testenv.New(t)
	runKubelet := func(node, version string) {
		patchNode(e, node, `{"status":{"nodeInfo":{"kubeletVersion":"`+version+`"}}}`, "status")
	}
	for node, annotations := range map[string]map[string]string{
		"vanilla":  {report.HeartbeatAnnotation: time.Now().UTC().Format(time.RFC3339)},
		"katalyst": nil,
	} {
		e.AddNode(node, objects.Native("4", "16Gi"))
		runKubelet(node, "v1.30.3-eks-a737599")
		report := objects.CNR(node, objects.Lent("4000", "16Gi"))
		report.Annotations = annotations
		e.Must(e.PutCNR(e.Ctx, report))
	}
	e.Scheduler(e.File(exampleConfig))

	batch := func(name, node string) *objects.PodBuilder {
		return objects.ReclaimedPod(name, "100", "1Gi").OnlyOn(node)
	}
	e.WaitBound(e.AddPod(batch("plain-init", "vanilla").Init(objects.Native("100m", ""))))
	e.WaitBound(e.AddPod(batch("elsewhere", "katalyst").Init(objects.Lent("100", ""))))
	pod := e.AddPod(batch("borrowing-init", "vanilla").Init(objects.Lent("100", "")))
	e.WaitRejected(pod, "kubelet before 1.31")
	runKubelet("vanilla", "v1.31.0")
	e.WaitBound(pod)
}

// Each of the plugins would turn the pod away if it were new.
func TestDeferredResizePreemptsWithEveryPluginOn(t *testing.T) {
	const config = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: ebb-scheduler
  plugins:
    multiPoint:
      enabled: [{name: PodLauncher}, {name: QoSAwareNodeResourcesFit}, {name: NodeResourceTopology}, {name: NodeOvercommitment}, {name: QoSAwarePreemption}, {name: Coscheduling}]
      disabled: [{name: DefaultPreemption}, {name: PrioritySort}]
  pluginConfig: [{name: NodeResourceTopology, args: {resourcePluginPolicy: native}}]`

	e := testenv.New(t)
	e.Use(gang.Resource)
	e.AddNode("n", objects.Native("10", "64Gi"))
	patchNode(e, "n", fmt.Sprintf(`{"metadata":{"annotations":{%q:"2","katalyst.kubewharf.io/original_allocatable_cpu":"5"}}}`, consts.NodeAnnotationCPUOvercommitRatioKey))
	report := objects.Zones("n", nodev1alpha1.TopologyPolicySingleNUMANodeContainerLevel).Socket(objects.Native("8", "64Gi")).Obj()
	report.Annotations = map[string]string{consts.KCNRAnnotationCPUManager: "static"}
	e.Must(e.PutCNR(e.Ctx, report))
	e.Must(e.CreatePodGroup(e.Ctx, objects.PodGroup("incomplete", 3)))

	run := func(pod *objects.PodBuilder) *v1.Pod {
		return e.AddPod(pod.On("n").With(func(p *v1.Pod) { p.Status.Phase = v1.PodRunning }))
	}
	victim, spared := run(objects.OnlinePod("victim", "3", "").Priority(1)), run(objects.OnlinePod("spared", "3", "").Priority(2))
	grower := run(objects.OnlinePod("grower", "6", "1Gi").Priority(10).In("incomplete").Annotation(preempt.LauncherAnnotation, "node-manager"))
	e.UpdatePodStatus(grower, func(p *v1.Pod) {
		p.Status.Conditions = append(p.Status.Conditions, v1.PodCondition{Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: v1.PodReasonDeferred})
	})
	scheduler := e.Scheduler(config, "--feature-gates=InPlacePodVerticalScalingSchedulerPreemption=true", "--v=2")

	e.WaitEvent(victim, "Preempted")
	e.DeletePod(victim)
	// Upstream's next attempt finds room, and ends when it would assume a pod that it holds already.
	e.WaitLog(scheduler, "grower", "can't be assumed")
	if e.Current(spared).DeletionTimestamp != nil {
		t.Error("the resize cost a second pod")
	}
}
