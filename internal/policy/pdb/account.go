package pdb

import (
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// account is a budget and the evictions that its status does not show yet.
type account struct {
	pdb      *policyv1.PodDisruptionBudget
	selector labels.Selector
	charges  []*Charge // oldest first
}

// balance returns the zero value for a budget that does not exist.
func (a *account) balance() balance {
	switch {
	case a == nil:
		return balance{}
	case a.pdb.Status.ObservedGeneration < a.pdb.Generation:
		return balance{pdb: a.pdb}
	default:
		return balance{pdb: a.pdb, allowed: max(0, int(a.pdb.Status.DisruptionsAllowed)-len(a.charges))}
	}
}

// update takes in a new version of the budget and closes the charges that its
// status reflects.
//
// An eviction through the API shows twice: the API server lists the pod and
// lowers disruptionsAllowed, and later the controller lowers currentHealthy.
// Neither fall may close another pod's charge. A plain delete shows as a fall
// with no name to it, so it closes the oldest charge whose delete was sent.
func (a *account) update(pdb *policyv1.PodDisruptionBudget) {
	before, after := &a.pdb.Status, &pdb.Status
	a.pdb = pdb

	var newlyListed int32
	for name, at := range after.DisruptedPods {
		if earlier, ok := before.DisruptedPods[name]; !ok || !earlier.Equal(&at) {
			newlyListed++
			a.charges = slices.DeleteFunc(a.charges, func(c *Charge) bool { return c.pod == name })
		}
	}

	fall := max(
		before.DisruptionsAllowed-after.DisruptionsAllowed-newlyListed,
		before.CurrentHealthy-after.CurrentHealthy-newlyListed-listedButCountedHealthy(before),
	)
	a.charges = slices.DeleteFunc(a.charges, func(c *Charge) bool {
		if !c.sent || fall <= 0 {
			return false
		}
		fall--
		return true
	})
}

// listedButCountedHealthy returns how many evictions the API server has taken
// from disruptionsAllowed and the controller has yet to take from currentHealthy.
func listedButCountedHealthy(s *policyv1.PodDisruptionBudgetStatus) int32 {
	gap := s.CurrentHealthy - s.DesiredHealthy - s.DisruptionsAllowed
	return max(0, min(gap, int32(len(s.DisruptedPods))))
}
