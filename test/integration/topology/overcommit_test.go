package topology

import (
	"testing"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

const (
	overcommitConfig = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- schedulerName: ebb-scheduler
  plugins: {multiPoint: {enabled: [{name: NodeOvercommitment}]}}
  pluginConfig: [{name: NodeOvercommitment, args: {ignored: true}}]`

	oversold = "node overcommitment insufficient cpu"
)

func annotateNode(e *testenv.Env, key, value string) {
	e.T.Helper()
	patch := `{"metadata": {"annotations": {"` + key + `": "` + value + `"}}}`
	_, err := e.Client.CoreV1().Nodes().Patch(e.Ctx, "n", types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	e.Must(err)
}

func reportManager(e *testenv.Env, key, policy string) {
	e.T.Helper()
	report := objects.CNR("n", objects.Lent("10k", "10Gi"))
	report.Annotations = map[string]string{key: policy}
	e.Must(e.PutCNR(e.Ctx, report))
}

// addInflatedNode adds 16 CPUs sold as 32, of which 4 are pinned and 10 more requested.
func addInflatedNode(e *testenv.Env) {
	e.AddNode("n", res("32", "64Gi"))
	annotateNode(e, consts.NodeAnnotationCPUOvercommitRatioKey, "2")
	annotateNode(e, "katalyst.kubewharf.io/original_allocatable_cpu", "16")
	reportManager(e, consts.KCNRAnnotationCPUManager, "static")
	e.AddPod(objects.OnlinePod("guaranteed", "4", "1Gi").On("n"))
	e.AddPod(objects.OnlinePod("burstable", "10", "").On("n"))
}

func TestKatalystsChartConfigKeepsPinnedCPUsFromBeingOversold(t *testing.T) {
	config := testenv.SampleConfig(t, "katalyst-chart-scheduler.yaml")
	e := testenv.New(t)
	e.SchedulerName = "katalyst-scheduler"
	e.Must(e.Apply(e.Ctx, "{apiVersion: v1, kind: Namespace, metadata: {name: katalyst-system}}"))
	addInflatedNode(e)
	e.Scheduler(config)

	e.WaitRejected(e.AddPod(objects.OnlinePod("eight", "8", "1Gi")), oversold)
	e.WaitBound(e.AddPod(objects.OnlinePod("seven", "7", "1Gi")))
	e.WaitBound(e.AddPod(objects.ReclaimedPod("batch", "2k", "1Gi")))
}

func TestOvercommitWakesPods(t *testing.T) {
	e := testenv.New(t)
	addInflatedNode(e)
	annotateNode(e, consts.NodeAnnotationRealtimeCPUOvercommitRatioKey, "1.5")
	e.Scheduler(overcommitConfig)

	first := e.AddPod(objects.OnlinePod("six", "6", "1Gi"))
	e.WaitRejected(first, oversold)
	annotateNode(e, consts.NodeAnnotationRealtimeCPUOvercommitRatioKey, "2")
	e.WaitBound(first)

	second := e.AddPod(objects.OnlinePod("seven", "7", "1Gi"))
	e.WaitRejected(second, oversold)
	e.DeletePod(first)
	e.WaitBound(second)
}

func TestPinnedMemoryIsNeverOversold(t *testing.T) {
	e := testenv.New(t)
	e.AddNode("n", roomy)
	annotateNode(e, consts.NodeAnnotationMemoryOvercommitRatioKey, "1,2")
	scheduler := e.Scheduler(overcommitConfig)

	pod := e.AddPod(objects.OnlinePod("small", "100m", ""))
	e.WaitRejected(pod, "node(s) had a malformed overcommit annotation", unresolvable)
	e.WaitLog(scheduler, `node="n"`, consts.NodeAnnotationMemoryOvercommitRatioKey)
	annotateNode(e, consts.NodeAnnotationMemoryOvercommitRatioKey, "1.2")
	e.WaitRejected(pod, noCNR)
	reportManager(e, consts.KCNRAnnotationMemoryManager, "Static")
	e.WaitRejected(pod, "node n memoryManager and memoryOvercommit both available", unresolvable)
	reportManager(e, consts.KCNRAnnotationMemoryManager, "None")
	e.WaitBound(pod)
}
