// Package usage measures a pod against a node: what the pod asks for, and what
// the pods in the NodeInfo already hold of the node's own and lent capacity.
package usage

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/cnr"
	"github.com/ebb-scheduler/ebb/internal/cyclestate"
	"github.com/ebb-scheduler/ebb/internal/qos"
)

// A Demand is what a pending pod asks for.
type Demand struct {
	Level    qos.Level
	LevelErr error
	// Reclaimed is the pod's request for lent capacity.
	Reclaimed qos.Amounts
	// InitBorrows is set if an init container or sidecar has a part in that request.
	InitBorrows bool

	padded qos.Amounts
	// native is what the NodeInfo will hold once the pod is on it. A reclaimed pod is not measured by it.
	native fwk.PodResource
}

// DemandIn is DemandOf, worked out once for all the plugins of a scheduling cycle.
func DemandIn(state fwk.CycleState, pod *v1.Pod, classifier qos.Classifier) *Demand {
	return cyclestate.Get(state, "ebb.sh/demand", func() Demand { return DemandOf(pod, classifier) })
}

// DemandOf reads a pod's demand.
func DemandOf(pod *v1.Pod, classifier qos.Classifier) Demand {
	level, err := classifier.Level(pod)
	demand := Demand{
		Level:       level,
		LevelErr:    err,
		Reclaimed:   qos.Request(pod),
		InitBorrows: slices.ContainsFunc(pod.Spec.InitContainers, borrows),
		padded:      qos.PaddedRequest(pod),
	}
	if level != qos.Reclaimed {
		demand.native = (&framework.PodInfo{Pod: pod}).CalculateResource()
	}
	return demand
}

func borrows(container v1.Container) bool {
	for name, amount := range container.Resources.Requests {
		if qos.IsReclaimedResource(name) && amount.Sign() > 0 {
			return true
		}
	}
	return false
}

// NeedsOffer reports whether the pod can run only on a node that lends capacity.
func (d *Demand) NeedsOffer() bool {
	return d.Level == qos.Reclaimed || !d.Reclaimed.IsZero()
}

// Sign returns all of the demand that can change a verdict or a score, for
// upstream's batching of like pods.
func (d *Demand) Sign() ([]fwk.SignFragment, *fwk.Status) {
	if d.LevelErr != nil {
		return nil, fwk.NewStatus(fwk.Unschedulable, d.LevelErr.Error())
	}
	return []fwk.SignFragment{
		{Key: "ebb.QoSLevel", Value: d.Level},
		{Key: "ebb.ReclaimedRequests", Value: []qos.Amounts{d.Reclaimed, d.padded}},
		{Key: "ebb.InitBorrows", Value: d.InitBorrows},
		{Key: "ebb.NativeRequests", Value: d.native},
	}, nil
}

// Offers are what every node lends at one moment.
type Offers struct {
	Reports *cnr.View
	Now     time.Time
}

// ReasonStale is why a node whose agent has fallen silent lends nothing.
const ReasonStale = "node(s) had a stale CustomNodeResource: the agent's heartbeat has stopped"

// Of returns what the node lends or, if it makes no valid offer, the reason.
func (o Offers) Of(node string) (offer qos.Amounts, reason string) {
	switch report := o.Reports.Get(node); {
	case report == nil:
		return qos.Amounts{}, o.Reports.MissingReason()
	case report.OfferErr != nil:
		return qos.Amounts{}, cnr.ReasonMalformed
	case report.Stale(o.Now):
		return qos.Amounts{}, ReasonStale
	default:
		return report.Offer, ""
	}
}
