package overcommit

import (
	"math"
	"strconv"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

const originalCPUAnnotation = "katalyst.kubewharf.io/original_allocatable_cpu"

// inflation is what a Node's annotations say about its allocatable.
type inflation struct {
	cpuRatio, memoryRatio float64
	ratioErr              error
	// originalMilliCPU is the allocatable before it was inflated.
	originalMilliCPU int64
	originalErr      error
}

func inflationOf(node *v1.Node) inflation {
	var i inflation
	i.cpuRatio, i.ratioErr = ratio(node, consts.NodeAnnotationCPUOvercommitRatioKey, consts.NodeAnnotationRealtimeCPUOvercommitRatioKey)
	if i.ratioErr == nil {
		i.memoryRatio, i.ratioErr = ratio(node, consts.NodeAnnotationMemoryOvercommitRatioKey, consts.NodeAnnotationRealtimeMemoryOvercommitRatioKey)
	}
	i.originalMilliCPU, i.originalErr = originalMilliCPU(node)
	return i
}

func ratio(node *v1.Node, key, realtimeKey string) (float64, error) {
	text, ok := node.Annotations[key]
	if !ok {
		return 1, nil
	}
	configured, ok := parseFinite(text)
	if !ok {
		return 1, invalidAnnotation(key, "must be a finite number")
	}
	if text, ok := node.Annotations[realtimeKey]; ok {
		realtime, _ := parseFinite(text) // One that is unreadable lowers the ratio to 1.
		configured = min(configured, realtime)
	}
	return max(configured, 1), nil
}

func parseFinite(text string) (float64, bool) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, false
	}
	return value, true
}

func originalMilliCPU(node *v1.Node) (int64, error) {
	text, ok := node.Annotations[originalCPUAnnotation]
	if !ok {
		return resources.MilliValue(*node.Status.Allocatable.Cpu()), nil
	}
	q, err := resources.ParseQuantity(text)
	if err != nil || q.Sign() < 0 {
		return 0, invalidAnnotation(originalCPUAnnotation, "must be a quantity that is not negative")
	}
	return resources.MilliValue(q), nil
}

func invalidAnnotation(key, detail string) error {
	return field.Invalid(field.NewPath("metadata", "annotations").Key(key), field.OmitValueType{}, detail)
}

// pinning is what a node's report says about its kubelet.
type pinning struct{ cpus, memory bool }

func pinningOf(report *report.Report) pinning {
	return pinning{
		cpus:   report.Annotations[consts.KCNRAnnotationCPUManager] == "static",
		memory: report.Annotations[consts.KCNRAnnotationMemoryManager] == "Static",
	}
}

// cpuUse is the millicores that a pod or a node's pods request, and the part
// of them that is pinned.
type cpuUse struct{ requested, pinned int64 }

// fits reports whether the pod fits beside those on the node. A pinned CPU
// cannot be sold twice, so it costs as much as the ratio would make of it.
//
// float64 holds any real amount exactly, and an absurd one without wrapping.
func (i inflation) fits(node, pod cpuUse) bool {
	room := math.Trunc(float64(i.originalMilliCPU-node.pinned)*i.cpuRatio) - float64(node.requested-node.pinned)
	need := math.Trunc(float64(pod.pinned)*i.cpuRatio) + float64(pod.requested-pod.pinned)
	return need <= room && !math.IsInf(need, 0)
}
