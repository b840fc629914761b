package sharing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// A PoolKind says which capacity a pod shares with other namespaces.
type PoolKind int

const (
	// Ungoverned are online pods that no quota is about. They share nothing.
	Ungoverned PoolKind = iota
	// Lent is the pool of all reclaimed pods.
	Lent
	// Native is the pool of the other online pods.
	Native
)

// Quotas are those of a cluster. They are immutable.
type Quotas struct {
	byNamespace map[string]*Quota
	// nativeMin sums the mins of each native resource that any min names, in order. A sum may be 0.
	nativeMin resources.List
	// lentMin sums the mins of the reclaimed resources, and loneMin those of the quotas that name only one.
	lentMin, loneMin resources.Amounts
	// invalid are those that apply and are invalid.
	invalid []*Quota
}

// NewQuotas applies the oldest quota of each namespace, and of equally old ones the first by name.
func NewQuotas(all []*Quota) *Quotas {
	q := &Quotas{byNamespace: make(map[string]*Quota, len(all))}
	for _, quota := range all {
		if other := q.byNamespace[quota.Namespace]; other == nil ||
			cmp.Or(quota.CreationTimestamp.Compare(other.CreationTimestamp.Time), cmp.Compare(quota.Name, other.Name)) < 0 {
			q.byNamespace[quota.Namespace] = quota
		}
	}
	native := Limits{}
	for _, quota := range q.byNamespace {
		if quota.Err != nil {
			q.invalid = append(q.invalid, quota)
		}
		for name, amount := range quota.Min {
			if !resources.IsReclaimed(name) {
				native[name] = resources.SaturatingAdd(native[name], amount)
			}
		}
		least, isLone := quota.lentMin()
		if q.lentMin = q.lentMin.Plus(least); isLone {
			q.loneMin = q.loneMin.Plus(least)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(native)) {
		q.nativeMin = append(q.nativeMin, resources.Entry{Resource: name, Value: native[name]})
	}
	return q
}

// lentMin also reports whether the min names just one of the reclaimed resources.
func (q *Quota) lentMin() (_ resources.Amounts, isLone bool) {
	milliCPU, hasCPU := q.Min[resources.ReclaimedMilliCPU]
	memory, hasMemory := q.Min[resources.ReclaimedMemory]
	return resources.Amounts{MilliCPU: milliCPU, Memory: memory}, hasCPU != hasMemory
}

// Of returns the quota that applies to a namespace, which may be invalid, or nil.
func (q *Quotas) Of(namespace string) *Quota { return q.byNamespace[namespace] }

// PoolOf returns the pool of a namespace's reclaimed or online pods. An invalid quota whose last
// valid version is not known governs the online ones, so that a typing error exposes none to preemption.
func (q *Quotas) PoolOf(namespace string, reclaimed bool) PoolKind {
	if reclaimed {
		return Lent
	}
	if quota := q.Of(namespace); quota != nil && quota.governsOnline() {
		return Native
	}
	return Ungoverned
}

// SharesNative reports whether the namespace's online pods count towards the use of the native pool.
// Under an invalid quota they do if they may have before, or the others could borrow more.
func (q *Quotas) SharesNative(namespace string) bool {
	quota := q.Of(namespace)
	return q.PoolOf(namespace, false) == Native && (quota.Min != nil || quota.UnknownIn.Has(Native))
}

// A Pool is capacity that namespaces share.
type Pool struct {
	Kind   PoolKind
	quotas *Quotas
	// lent is the total of a lent pool.
	lent resources.Amounts
}

// Lent returns the pool of reclaimed pods. Its total is the sum over all nodes of NodeTotal.
func (q *Quotas) Lent(total resources.Amounts) Pool { return Pool{Kind: Lent, quotas: q, lent: total} }

// NodeTotal is a node's part of the lent pool. Pods that an offer no longer covers count until the agent evicts them.
func NodeTotal(offer, placed resources.Amounts) resources.Amounts { return offer.AtLeast(placed) }

// Native returns the pool of online pods. Its total is the sum of the mins.
func (q *Quotas) Native() Pool { return Pool{Kind: Native, quotas: q} }

// Share returns a namespace's part in the pool.
func (p Pool) Share(namespace string) Share {
	if p.Kind == Lent {
		return Share{Total: ListOf(p.lent), Guarantee: ListOf(p.lentGuarantee(namespace))}
	}
	share := Share{Total: p.quotas.nativeMin}
	if quota := p.quotas.Of(namespace); quota != nil {
		for _, total := range share.Total {
			share.Guarantee.Add(total.Resource, quota.Min[total.Resource])
		}
	}
	return share
}

// Ticket is the standing of reclaimed pods in a pool of a fixed size, with the proportions of this one. Tickets
// can therefore be compared although the offers have moved between them, or were not known yet.
func (p Pool) Ticket(namespace string, requests resources.Amounts) Standing {
	fixed := resources.Amounts{MilliCPU: 1000, Memory: 4 << 30}
	if p.lent.MilliCPU > 0 && p.lent.Memory > 0 {
		fixed.Memory = scale(fixed.MilliCPU, p.lent.Memory, p.lent.MilliCPU)
	}
	return Share{Total: ListOf(fixed), Guarantee: ListOf(p.lentGuarantee(namespace))}.Standing(ListOf(requests))
}

// lentGuarantee scales all mins down alike if they add up to more than is lent.
func (p Pool) lentGuarantee(namespace string) (guarantee resources.Amounts) {
	quota := p.quotas.Of(namespace)
	if quota == nil {
		return guarantee
	}
	least, isLone := quota.lentMin()
	if isLone {
		least = least.Plus(p.crossed(least))
	}
	all := p.quotas.lentMin.Plus(p.crossed(p.quotas.loneMin))
	for _, kind := range resources.Kinds() {
		amount := least.Get(kind)
		if all.Get(kind) > p.lent.Get(kind) {
			amount = scale(amount, p.lent.Get(kind), all.Get(kind))
		}
		guarantee.Set(kind, amount)
	}
	return guarantee
}

// crossed returns for each resource the fraction of its total that the other's amount is of the other's.
func (p Pool) crossed(a resources.Amounts) resources.Amounts {
	return resources.Amounts{MilliCPU: scale(p.lent.MilliCPU, a.Memory, p.lent.Memory), Memory: scale(p.lent.Memory, a.MilliCPU, p.lent.MilliCPU)}
}

// A Share is what measures one namespace's use of a pool.
type Share struct {
	Total, Guarantee resources.List
}

// Standing measures some of the namespace's pods by their requests.
func (s Share) Standing(requests resources.List) (standing Standing) {
	for _, total := range s.Total {
		excess := requests.Of(total.Resource) - s.Guarantee.Of(total.Resource)
		if this := (Standing{excess, total.Value}); excess > 0 && total.Value > 0 && this.Compare(standing) > 0 {
			standing = this
		}
	}
	return standing
}
