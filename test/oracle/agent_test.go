package oracle

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// agentReport returns what ebb's agent makes of the kubelet's pod-resources API.
func (k *kubelet) agentReport(pods []*v1.Pod) *report.Topology {
	var nodes []sample.NUMANode
	for _, z := range k.machine.zones {
		nodes = append(nodes, sample.NUMANode{ID: z.id, Socket: z.socket, CPUs: k.CPUs.CPUsInNUMANodes(z.id), MemoryBytes: z.memory + z.hugePages})
	}
	cnr := objects.CNR("node", nil)
	cnr.Status.TopologyPolicy = sample.TopologyPolicy(k.machine.policy.name, k.machine.policy.scope)
	cnr.Status.TopologyZone = sample.Zones(nodes, collect.Assignments(k.Allocatable(), k.List(pods)), cnr.Status.TopologyPolicy, pods)

	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(cnr)
	utilruntime.Must(err)
	return &report.Parse(&unstructured.Unstructured{Object: fields}).Topology
}
