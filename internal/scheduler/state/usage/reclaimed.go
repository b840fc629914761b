package usage

import (
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// reclaimedRequests is what some pods request of lent capacity.
type reclaimedRequests struct {
	actual, nonZero resources.Amounts
	// The NodeInfo pads reclaimed pods with this much native CPU and memory, as
	// they request none. It is taken out again: they run in lent capacity.
	nativeDefaults struct{ milliCPU, memory int64 }
}

func (r *reclaimedRequests) add(other reclaimedRequests) {
	r.actual, r.nonZero = r.actual.Plus(other.actual), r.nonZero.Plus(other.nonZero)
	r.nativeDefaults.milliCPU += other.nativeDefaults.milliCPU
	r.nativeDefaults.memory += other.nativeDefaults.memory
}

// A reclaimedSum is that of a node's pods. It keeps their parts, as reading a pod's spec is slow, and most pods outlast a change.
type reclaimedSum struct {
	reclaimedRequests
	parts []reclaimedPart
}

type reclaimedPart struct {
	pod fwk.PodInfo
	reclaimedRequests
}

// reclaimedRequestsOn adds up the pods rather than read the NodeInfo's sums, which know no
// non-zero defaults, and wrap on huge quantities.
func (z *Summarizer) reclaimedRequestsOn(node fwk.NodeInfo) reclaimedRequests {
	return z.memo.Update(node, struct{}{}, func(last reclaimedSum) reclaimedSum {
		sum := reclaimedSum{parts: make([]reclaimedPart, len(node.GetPods()))}
		for i, pod := range node.GetPods() {
			// A pod that changes gets a new PodInfo.
			if i < len(last.parts) && last.parts[i].pod == pod {
				sum.parts[i] = last.parts[i]
			} else {
				sum.parts[i] = reclaimedPart{pod, z.reclaimedRequestsOf(pod)}
			}
			sum.add(sum.parts[i].reclaimedRequests)
		}
		return sum
	}).reclaimedRequests
}

func (z *Summarizer) reclaimedRequestsOf(info fwk.PodInfo) (r reclaimedRequests) {
	if pod := info.GetPod(); z.Classifier.IsReclaimed(pod) {
		native := info.CalculateResource()
		r.actual, r.nonZero = resources.ReclaimedRequests(pod), resources.NonZeroReclaimedRequests(pod)
		r.nativeDefaults.milliCPU = native.Non0CPU - native.Resource.GetMilliCPU()
		r.nativeDefaults.memory = native.Non0Mem - native.Resource.GetMemory()
	}
	return r
}
