package sharing

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// This file keeps an invalid quota from causing a preemption, in its own namespace or any other.

// IsInvalid reports whether the namespace's quota is. Nothing is then taken back from the namespace.
func (q *Quotas) IsInvalid(namespace string) bool {
	quota := q.Of(namespace)
	return quota != nil && quota.Err != nil
}

// poolsOfEarlierVersion goes by the resources that an invalid quota names. Its status still has those of the last valid version.
func poolsOfEarlierVersion(object *unstructured.Unstructured) sets.Set[PoolKind] {
	pools := sets.New[PoolKind]()
	for _, path := range [][]string{{"spec", "min"}, {"spec", "max"}, {"status", "used"}} {
		list, _, _ := unstructured.NestedMap(object.Object, path...) // What is no map names nothing.
		for name := range list {
			if resources.IsReclaimed(v1.ResourceName(name)) {
				pools.Insert(Lent)
			} else {
				pools.Insert(Native)
			}
		}
	}
	return pools
}

// MayPreemptForQuota reports whether a pod that its quota refuses may preempt in its own namespace.
// It may not while a native min is unknown, as the pod might have borrowed that and needed no victim.
func (q *Quotas) MayPreemptForQuota(namespace string, reclaimed bool) bool {
	isUnknown := func(quota *Quota) bool { return quota.UnknownIn.Has(Native) }
	return !q.IsInvalid(namespace) && (q.PoolOf(namespace, reclaimed) != Native || !slices.ContainsFunc(q.invalid, isUnknown))
}

// Restrained returns a claim that reaches only the pods which it would preempt if all quotas were valid.
// The requests are those that the claim's standing measures, and placedIn returns those of a namespace's pods in the pool.
func (p Pool) Restrained(claim Claim, requests resources.List, placedIn func(namespace string) resources.List) Claim {
	if !claim.MayReclaimFrom(Highest) {
		return claim
	}
	for _, quota := range p.quotas.invalid {
		share := p.Share(quota.Namespace)
		switch {
		case quota.UnknownIn.Has(Native) && p.Kind == Native: // The unknown min may name a resource in which the claimant is above its own.
			claim.Above = Highest
		case quota.UnknownIn.Has(Lent) && p.Kind == Lent: // The unknown min may scale the claimant's guarantee down to nothing.
			claim.Standing = Share{Total: share.Total}.Standing(requests)
		}
		// Its namespace is spared, and no namespace below it may lose pods in its place.
		if standing := share.Standing(placedIn(quota.Namespace)); claim.MayReclaimFrom(standing) && (p.Kind == Lent || p.quotas.SharesNative(quota.Namespace)) {
			claim.Above = standing
		}
	}
	return claim
}
