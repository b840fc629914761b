// Package placement tests QoS-aware filtering and scoring through bin/kube-scheduler.
package placement

import (
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, cluster.Options{}) }

const (
	exampleConfig = "manifests/examples/scheduler-config.yaml"

	noCNR    = "node(s) had no CustomNodeResource"
	shortCPU = "Insufficient " + string(resources.ReclaimedMilliCPU)
	shortMem = "Insufficient " + string(resources.ReclaimedMemory)
	tainted  = "node(s) had untolerated CustomNodeResource taint(s)"

	// Upstream's preemption tells the two kinds of rejection apart.
	resolvable   = "No preemption victims found"
	unresolvable = "Preemption is not helpful"
)

// addBusyNode adds a node of 16 CPUs and 64Gi, of which an online pod requests 4
// and 8Gi. It lends 10000 and 20Gi, of which the returned pod holds 3000 and 4Gi.
func addBusyNode(e *testenv.Env, name string) (borrower *v1.Pod) {
	e.AddNode(name, objects.Native("16", "64Gi"))
	e.Lend(name, objects.Lent("10000", "20Gi"))
	e.AddPod(objects.OnlinePod(name+"-online", "4", "8Gi").On(name))
	return e.AddPod(objects.ReclaimedPod(name+"-borrower", "3000", "4Gi").On(name))
}

// smallBatchPod is a reclaimed pod that fits on a busy node.
func smallBatchPod(name string) *objects.PodBuilder {
	return objects.ReclaimedPod(name, "2000", "1Gi")
}

// catchUp returns once the scheduler has seen every change to reports so far.
// They reach it in order, so it has when it binds a pod to a node reported last.
func catchUp(e *testenv.Env) {
	const name = "marker"
	marker := objects.Node(name, nil)
	marker.Spec.Taints = []v1.Taint{{Key: name, Effect: v1.TaintEffectNoSchedule}}
	if _, err := e.Client.CoreV1().Nodes().Create(e.Ctx, marker, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		e.Must(err)
	}
	markers++
	size := strconv.Itoa(markers)
	e.Lend(name, objects.Lent(size, ""))
	pod := e.AddPod(objects.ReclaimedPod(name+size, size, "").OnlyOn(name).Tolerating(name))
	e.WaitBound(pod)
	e.DeletePod(pod)
}

// markers makes each marker pod too large for the offers before it.
var markers int
