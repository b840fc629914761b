package publish

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/klog/v2"

	"github.com/ebb-scheduler/ebb/internal/agent/capacity"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/offer"
	"github.com/ebb-scheduler/ebb/internal/quantity"
	"github.com/ebb-scheduler/ebb/internal/saturate"
)

// Report is what a fresh sample says of the node.
type Report struct {
	Node     *v1.Node
	Terms    offer.Terms
	Topology Topology
}

// Topology is the node's NUMA zones and the kubelet's policy for them.
type Topology struct {
	// Known is false while the kubelet cannot be asked. The published zones then stay.
	Known  bool
	Zones  []*nodev1alpha1.TopologyZone
	Policy nodev1alpha1.TopologyPolicy
}

type statusPatch struct {
	Resources *nodev1alpha1.Resources `json:"resources,omitempty"`
	// TopologyZone points to nil to remove the zones.
	TopologyZone   *[]*nodev1alpha1.TopologyZone `json:"topologyZone,omitempty"`
	TopologyPolicy nodev1alpha1.TopologyPolicy   `json:"topologyPolicy"`
}

// Offer publishes reports. It is not safe for concurrent use.
type Offer struct {
	cnr             *CNR
	pace            capacity.Pace
	heartbeatPeriod time.Duration

	// changed is indexed by sample.Resource.
	changed [2]time.Time
	// vouched is when the annotations were written, or zero if they are due.
	vouched time.Time
}

// NewOffer returns an Offer for an agent that starts at now.
func NewOffer(cnr *CNR, pace capacity.Pace, heartbeatPeriod time.Duration, now time.Time) *Offer {
	return &Offer{cnr: cnr, pace: pace, heartbeatPeriod: heartbeatPeriod, changed: [2]time.Time{now, now}}
}

// Publish brings the CustomNodeResource in line with report, and returns what
// is on offer. It renews the heartbeat only once the status is right.
func (o *Offer) Publish(ctx context.Context, report Report, now time.Time) (sample.Amount, error) {
	o.cnr.mu.Lock()
	defer o.cnr.mu.Unlock()
	stored, err := o.cnr.ensure(ctx, report.Node, now)
	if err != nil {
		return sample.Amount{}, err
	}

	amount := o.next(stored, report.Terms, now)
	resources := stored.Status.Resources
	status := topologyPatch(stored, report.Topology)
	if !holds(resources.Allocatable, amount) || !holds(resources.Capacity, amount) {
		list := v1.ResourceList{
			sample.CPU.Reclaimed():    *resource.NewQuantity(amount[sample.CPU], resource.DecimalSI),
			sample.Memory.Reclaimed(): *resource.NewQuantity(amount[sample.Memory], resource.BinarySI),
		}
		status.Resources = &nodev1alpha1.Resources{Allocatable: &list, Capacity: &list}
		o.vouched = time.Time{}
	}
	if status != (statusPatch{TopologyPolicy: stored.Status.TopologyPolicy}) {
		if err := o.cnr.patch(ctx, mergePatch{Status: &status}, "status"); err != nil {
			return sample.Amount{}, err
		}
		klog.FromContext(ctx).V(2).Info("Published the node's status", "milliCPU", amount[sample.CPU], "memory", amount[sample.Memory],
			"withheld", report.Terms.Withheld, "topologyPolicy", status.TopologyPolicy)
	}
	for _, r := range sample.Resources() {
		if before, found := amountIn(resources.Allocatable[r.Reclaimed()]); !found || before != amount[r] {
			o.changed[r] = now
		}
	}
	return amount, o.vouch(ctx, stored, report.Terms, now)
}

// next returns what to offer. A resource without a value yet goes straight to its target.
func (o *Offer) next(stored *record, terms offer.Terms, now time.Time) (amount sample.Amount) {
	if len(terms.Withheld) == 0 {
		amount = capacity.Targets(terms)
	}
	for _, r := range sample.Resources() {
		if published, found := amountIn(stored.Status.Resources.Allocatable[r.Reclaimed()]); found {
			amount[r] = o.pace.Next(r, published, amount[r], now.Sub(o.changed[r]))
		}
	}
	return amount
}

func holds(list map[v1.ResourceName]json.RawMessage, amount sample.Amount) bool {
	for _, r := range sample.Resources() {
		if value, found := amountIn(list[r.Reclaimed()]); !found || value != amount[r] {
			return false
		}
	}
	return true
}

// amountIn reads a quantity that is written as a string or a number.
func amountIn(data json.RawMessage) (value int64, valid bool) {
	q, err := quantity.Parse(strings.Trim(string(data), `"`))
	if err != nil || q.Sign() < 0 {
		return 0, false
	}
	return saturate.Value(q), true
}

// topologyPatch always holds the policy, which the CRD requires of every status.
func topologyPatch(stored *record, topology Topology) statusPatch {
	// Zones are compared as written: decoding others' quantities would expand any exponent.
	var zones []any
	damaged := len(stored.Status.TopologyZone) > 0 && json.Unmarshal(stored.Status.TopologyZone, &zones) != nil
	patch, count := statusPatch{TopologyPolicy: topology.Policy}, len(zones)
	if topology.Known && (damaged || !spells(zones, topology.Zones)) {
		patch.TopologyZone, count = &topology.Zones, len(topology.Zones)
	}
	if count == 0 {
		patch.TopologyPolicy = nodev1alpha1.TopologyPolicyNone
	}
	return patch
}

// spells reports whether written is the JSON of zones.
func spells(written []any, zones []*nodev1alpha1.TopologyZone) bool {
	if len(zones) == 0 {
		return len(written) == 0
	}
	var wanted []any
	data, err := json.Marshal(zones)
	return err == nil && json.Unmarshal(data, &wanted) == nil && reflect.DeepEqual(written, wanted)
}

// vouch writes the heartbeat and the terms together, when either is due.
func (o *Offer) vouch(ctx context.Context, stored *record, terms offer.Terms, now time.Time) error {
	var published offer.Terms
	intact := stored.Annotations[offer.HeartbeatAnnotation] == heartbeat(o.vouched) &&
		json.Unmarshal([]byte(stored.Annotations[offer.TermsAnnotation]), &published) == nil
	if intact && now.Sub(o.vouched).Abs() < o.heartbeatPeriod && !o.pace.Outdated(published, terms) {
		return nil
	}
	text, err := json.Marshal(terms)
	if err != nil {
		return err
	}
	annotations := map[string]string{offer.HeartbeatAnnotation: heartbeat(now), offer.TermsAnnotation: string(text)}
	if err := o.cnr.patch(ctx, mergePatch{Metadata: metadataPatch{Annotations: annotations}}); err != nil {
		return err
	}
	o.vouched = now
	return nil
}
