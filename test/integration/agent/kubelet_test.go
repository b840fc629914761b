package agent

import (
	"context"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/kubelet/lifecycle"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestVanillaKubeletAdmitsReclaimedPods(t *testing.T) {
	r := newRig(t)
	full := r.runPod(objects.OnlinePod("web", "16", "64Gi"), use{MemoryBytes: gi})
	r.start()
	r.run(period)
	admits := func(node *v1.Node, pod *v1.Pod) bool {
		kubelet := lifecycle.NewPredicateAdmitHandler(
			func(context.Context, bool) (*v1.Node, error) { return node, nil },
			lifecycle.NewAdmissionFailureHandlerStub(),
			func(*framework.NodeInfo, *lifecycle.PodAdmitAttributes) error { return nil })
		return kubelet.Admit(r.Ctx, &lifecycle.PodAdmitAttributes{Pod: pod, OtherPods: []*v1.Pod{full}}).Admit
	}

	node := r.currentNode()
	batch := r.AddPod(objects.ReclaimedPod("batch", "4000", "8Gi").On(nodeName))
	expect(r, "a reclaimed pod is admitted", admits(node, batch), true)
	expect(r, "an ordinary pod is admitted", admits(node, r.AddPod(objects.OnlinePod("ordinary", "1", "").On(nodeName))), false)

	initialized := r.AddPod(objects.ReclaimedPod("initialized", "4000", "8Gi").Init(objects.Lent("100", "1Gi")).On(nodeName))
	expect(r, "a reclaimed pod with an init container is admitted", admits(node, initialized), true)
	sandboxed := objects.ReclaimedPod("sandboxed", "4000", "8Gi").Overhead(objects.Lent("100", "")).On(nodeName).Obj()
	expect(r, "a pod with a reclaimed overhead is admitted", admits(node, sandboxed), false)

	// This is why the offer is not put on the Node.
	node.Status.Allocatable[resources.ReclaimedMilliCPU] = *node.Status.Allocatable.Cpu()
	expect(r, "a reclaimed pod is admitted by a Node whose offer has fallen", admits(node, batch), false)
}
