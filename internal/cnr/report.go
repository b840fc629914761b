// Package cnr gives plugins each node's CustomNodeResource, parsed once into a
// Report, and wakes the pods that a changed one may let in.
package cnr

import (
	"errors"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/offer"
	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/quantity"
	"github.com/ebb-scheduler/ebb/internal/saturate"
)

// MaxHeartbeatAge is how far from the reader's clock a heartbeat may be.
const MaxHeartbeatAge = 5 * time.Minute

// A Report is one version of a node's CustomNodeResource. It is immutable.
// Its parts are parsed apart, so damage reaches only the plugins that read it.
type Report struct {
	// ObjectMeta has the name, resource version and annotations.
	metav1.ObjectMeta

	// Offer is what the node lends, if OfferErr is nil and the report is not stale.
	Offer qos.Amounts
	// Taints are those that could be decoded and that keep pods off the node.
	Taints []nodev1alpha1.Taint
	// OfferErr names the damaged fields among the allocatable and the taints.
	OfferErr error

	// Topology has the NUMA zones, and what is wrong with them.
	Topology Topology

	// heartbeat is nil without the annotation, and the zero time if it is unparsable.
	heartbeat *time.Time
	// blank is true between the two calls in which ebb's agent creates the object and writes its status.
	blank bool
}

// Parse reads a CustomNodeResource as the API server returns it. It works on
// the untyped form because one bad object would fail a whole typed list.
func Parse(object *unstructured.Unstructured) *Report {
	r := &Report{ObjectMeta: metav1.ObjectMeta{
		Name:            object.GetName(),
		ResourceVersion: object.GetResourceVersion(),
		Annotations:     object.GetAnnotations(),
	}}
	// This would be a second copy of the whole object.
	delete(r.Annotations, v1.LastAppliedConfigAnnotation)

	var offerErr, taintsErr error
	r.Offer, offerErr = parseOffer(object)
	r.Taints, taintsErr = parseTaints(object)
	r.OfferErr = errors.Join(offerErr, taintsErr)
	r.Topology = parseTopology(object)

	if text, ok := r.Annotations[offer.HeartbeatAnnotation]; ok {
		beat, _ := time.Parse(time.RFC3339, text) // The zero time is stale.
		r.heartbeat, r.blank = &beat, object.Object["status"] == nil
	}
	return r
}

// Stale reports whether the node's agent has fallen silent, so that its offer
// no longer stands. Agents that write no heartbeat are trusted for good.
func (r *Report) Stale(now time.Time) bool {
	return r.heartbeat != nil && now.Sub(*r.heartbeat).Abs() > MaxHeartbeatAge
}

// Heartbeat returns the agent's last heartbeat, if it writes any. It is the zero time if unreadable.
func (r *Report) Heartbeat() (beat time.Time, ok bool) {
	return ptr.Deref(r.heartbeat, time.Time{}), r.heartbeat != nil
}

// Damage returns what is wrong with any part of the report, or nil.
func (r *Report) Damage() error {
	return errors.Join(r.OfferErr, r.Topology.Err)
}

func parseOffer(object *unstructured.Unstructured) (qos.Amounts, error) {
	path := field.NewPath("status", "resources", "allocatable")
	raw, _, err := unstructured.NestedFieldNoCopy(object.Object, "status", "resources", "allocatable")
	if err != nil {
		return qos.Amounts{}, field.TypeInvalid(path, field.OmitValueType{}, "a parent field is not an object")
	}
	allocatable, err := quantity.ParseList(raw, path)
	if err != nil {
		return qos.Amounts{}, err
	}

	amount := func(name, legacy v1.ResourceName) (int64, error) {
		if _, ok := allocatable[name]; !ok {
			name = legacy
		}
		q := allocatable[name]
		if q.Sign() < 0 {
			return 0, field.Invalid(path.Key(string(name)), q.String(), "must not be negative")
		}
		return saturate.Value(q), nil
	}
	milliCPU, cpuErr := amount(qos.ReclaimedMilliCPU, qos.LegacyReclaimedMilliCPU)
	memory, memoryErr := amount(qos.ReclaimedMemory, qos.LegacyReclaimedMemory)
	return qos.Amounts{MilliCPU: milliCPU, Memory: memory}, errors.Join(cpuErr, memoryErr)
}

func parseTaints(object *unstructured.Unstructured) ([]nodev1alpha1.Taint, error) {
	path := field.NewPath("spec", "taints")
	raw, _, err := unstructured.NestedFieldNoCopy(object.Object, "spec", "taints")
	items, isList := raw.([]any)
	if err != nil || (raw != nil && !isList) {
		return nil, field.TypeInvalid(path, field.OmitValueType{}, "must be a list")
	}

	var taints []nodev1alpha1.Taint
	var errs []error
	for i, item := range items {
		fields, ok := item.(map[string]any)
		if !ok {
			errs = append(errs, field.TypeInvalid(path.Index(i), field.OmitValueType{}, "must be an object"))
			continue
		}
		var taint nodev1alpha1.Taint
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &taint); err != nil {
			errs = append(errs, field.TypeInvalid(path.Index(i), field.OmitValueType{}, err.Error()))
			continue
		}
		if taint.Effect == v1.TaintEffectNoSchedule || taint.Effect == v1.TaintEffectNoExecute {
			taint.TimeAdded = nil // It decides nothing, and would defeat comparing with ==.
			taints = append(taints, taint)
		}
	}
	return taints, errors.Join(errs...)
}
