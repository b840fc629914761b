// Package baseline tells whether a pod belongs to its workload's baseline: the
// oldest pods, which a ServiceProfileDescriptor (SPD) keeps out of reclaiming
// as a control group.
package baseline

import (
	"cmp"
	"encoding/json"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resource is where the API server serves SPDs.
var Resource = schema.GroupVersionResource{Group: "workload.katalyst.kubewharf.io", Version: "v1alpha1", Resource: "serviceprofiledescriptors"}

// Answer says whether a pod is baseline.
type Answer int

const (
	// No means that the pod is outside the baseline.
	No Answer = iota
	// Yes means that the pod is inside it.
	Yes
	// Unknown means that there is a baseline, but its boundary is not known.
	Unknown
)

// Protected reports whether to treat the pod as baseline. Uncertainty counts for the
// pod: a control group that was lent out cannot be had back.
func (a Answer) Protected() bool { return a != No }

// Sentinel is the youngest pod of a baseline. That pod need not exist any more.
type Sentinel struct {
	TimeStamp metav1.Time `json:"timeStamp"`
	PodName   string      `json:"podName"`
}

// SentinelAt returns the sentinel of a baseline that ends with pod.
func SentinelAt(pod metav1.Object) Sentinel {
	return Sentinel{TimeStamp: pod.GetCreationTimestamp(), PodName: pod.GetName()}
}

// Compare orders sentinels by creation time in whole seconds, then by name.
func (s Sentinel) Compare(other Sentinel) int {
	return cmp.Or(
		cmp.Compare(s.TimeStamp.Unix(), other.TimeStamp.Unix()),
		cmp.Compare(s.PodName, other.PodName),
	)
}

// SPD is the part of a ServiceProfileDescriptor that defines its baselines.
// A nil *SPD stands for one that does not exist.
type SPD struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

// Spec gives the size of each baseline, in percent of the workload's pods.
type Spec struct {
	BaselinePercent   *int32      `json:"baselinePercent"`
	ExtendedIndicator []Indicator `json:"extendedIndicator"`
}

// Indicator has a baseline of its own, which inherits nothing from the SPD's.
type Indicator struct {
	Name            string `json:"name"`
	BaselinePercent *int32 `json:"baselinePercent"`
}

// SPDName returns the name of the pod's SPD in its own namespace, or "".
func SPDName(pod metav1.Object) string {
	return pod.GetAnnotations()[consts.PodAnnotationSPDNameKey]
}

// Covers answers for the SPD's main baseline. ebb only publishes the extended ones.
func (s *SPD) Covers(pod metav1.Object) Answer {
	if s == nil {
		return No
	}
	var sentinel Sentinel
	switch percent, text := s.Spec.BaselinePercent, s.Annotations[consts.SPDAnnotationBaselineSentinelKey]; {
	case percent == nil || *percent <= consts.SPDBaselinePercentMin:
		return No
	case *percent >= consts.SPDBaselinePercentMax:
		return Yes
	case json.Unmarshal([]byte(text), &sentinel) != nil || sentinel.TimeStamp.IsZero() || sentinel.PodName == "":
		return Unknown
	case SentinelAt(pod).Compare(sentinel) <= 0:
		return Yes
	default:
		return No
	}
}
