// Package usage measures a pod against a node: what the pod asks for, and what
// the pods in the NodeInfo already hold of the node's own and lent capacity.
package usage

import (
	"slices"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
)

// A PodRequests is what a pending pod asks for.
type PodRequests struct {
	Level    qos.Level
	LevelErr error
	// IsReclaimed pods run only on nodes that lend.
	IsReclaimed bool
	// Reclaimed is the pod's request for lent capacity.
	Reclaimed resources.Amounts
	// ByName splits that request by resources.ReclaimedNames.
	ByName [4]int64
	// InitBorrows is set if an init container or sidecar has a part in that request.
	InitBorrows bool
	Promise     numa.Promise

	nonZero resources.Amounts
	// native is what the NodeInfo will hold once the pod is on it. It is costly to find, so a reclaimed pod, which is not scored by it, has none.
	native fwk.PodResource
}

// RequestsIn is RequestsOf, worked out once for all the plugins of a scheduling cycle.
func RequestsIn(state fwk.CycleState, pod *v1.Pod, classifier qos.Classifier) *PodRequests {
	return OncePerCycle(state, "ebb.sh/requests", func() PodRequests { return RequestsOf(pod, classifier) })
}

// RequestsOf reads a pod's requests.
func RequestsOf(pod *v1.Pod, classifier qos.Classifier) PodRequests {
	level, err := classifier.Level(pod)
	requests := PodRequests{
		Level:       level,
		LevelErr:    err,
		IsReclaimed: classifier.IsReclaimed(pod),
		Reclaimed:   resources.ReclaimedRequests(pod),
		ByName:      resources.ReclaimedRequestsByName(pod),
		InitBorrows: slices.ContainsFunc(pod.Spec.InitContainers, borrows),
		nonZero:     resources.NonZeroReclaimedRequests(pod),
	}
	if !requests.IsReclaimed {
		requests.native = (&framework.PodInfo{Pod: pod}).CalculateResource()
	}
	if level == qos.Dedicated {
		requests.Promise = numa.PromiseOf(pod, classifier)
	}
	return requests
}

func borrows(container v1.Container) bool {
	for name, amount := range container.Resources.Requests {
		if resources.IsReclaimed(name) && amount.Sign() > 0 {
			return true
		}
	}
	return false
}

// HeldBackBy reports whether a CustomNodeResource's taint applies to the pod.
func (d *PodRequests) HeldBackBy(taint nodev1alpha1.Taint) bool {
	return taint.QoSLevel == "" || taint.QoSLevel == d.Level || taint.QoSLevel == qos.Reclaimed && d.IsReclaimed
}

// Sign returns all of the requests that can change a filter's result or a score, for
// upstream's batching of like pods.
func (d *PodRequests) Sign() ([]fwk.SignFragment, *fwk.Status) {
	if d.LevelErr != nil {
		return nil, fwk.NewStatus(fwk.Unschedulable, d.LevelErr.Error())
	}
	return []fwk.SignFragment{
		{Key: "ebb.QoSLevel", Value: d.Level},
		{Key: "ebb.ReclaimedRequests", Value: []resources.Amounts{d.Reclaimed, d.nonZero}},
		{Key: "ebb.ReclaimedRequestsByName", Value: d.ByName},
		{Key: "ebb.InitBorrows", Value: d.InitBorrows},
		{Key: "ebb.Promise", Value: d.Promise},
		{Key: "ebb.NativeRequests", Value: d.native},
	}, nil
}

// Offers are what every node lends at one moment.
type Offers struct {
	Reports *reports.View
	Now     time.Time
}

// Of returns what the node lends or, if it makes no valid offer, the reason.
func (o Offers) Of(node string) (offer resources.Amounts, reason string) {
	return o.in(o.Reports.Get(node))
}

func (o Offers) in(report *report.Report) (offer resources.Amounts, reason string) {
	switch {
	case report == nil:
		return resources.Amounts{}, o.Reports.MissingReason()
	case report.OfferErr != nil:
		return resources.Amounts{}, reports.ReasonMalformed
	case report.Stale(o.Now):
		return resources.Amounts{}, reports.ReasonStale
	case report.Withheld != "":
		return resources.Amounts{}, reports.ReasonWithheld(report.Withheld)
	default:
		return report.Offer, ""
	}
}
