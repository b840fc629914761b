package agent

import (
	"testing"

	"github.com/ebb-scheduler/ebb/internal/policy/baseline"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestAgentStopsLendingWhatTheControllerMarks(t *testing.T) {
	r := newRig(t)
	r.putSPD("katalysts-crd", 0, "")
	older := r.runPod(objects.OnlinePod("store-a", "4", "1Gi").Label("app", "store"), use{MilliCPU: 1000, MemoryBytes: gi})
	r.runPod(objects.OnlinePod("store-b", "2", "1Gi").Label("app", "store"), use{MilliCPU: 1000, MemoryBytes: gi})
	r.Controller()
	r.start("--headroom-reporter-sliding-window-time=10s", "--headroom-reporter-sync-period=0s")
	r.run(3 * period)
	before := r.offered().MilliCPU

	r.Must(r.Apply(r.Ctx, `
apiVersion: apps/v1
kind: Deployment
metadata: {name: store}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec: {containers: [{name: app, image: app}]}
---
apiVersion: workload.katalyst.kubewharf.io/v1alpha1
kind: ServiceProfileDescriptor
metadata: {name: store}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: store}
  baselinePercent: 50`))
	r.Eventually(func() error { return differs("the pod's SPD", baseline.SPDName(r.Current(older)), "store") })
	r.run(9 * period)
	// The older pod leaves 3 CPUs idle. The younger one's is still lent.
	expect(r, "millicores withheld", before-r.offered().MilliCPU, 3000)
}
