package usage

import (
	"sync"

	fwk "k8s.io/kube-scheduler/framework"
)

const deferredKey fwk.StateKey = "ebb.sh/deferred-prefilter"

// A PreFilterFinisher is a PostFilter plugin that runs no filter on a cycle's state before it has called FinishPreFilter.
// If all of a profile's are, a pod that has no victims is spared the PreFilters that count every pod of the cluster.
// It must register itself with its profile's state.
type PreFilterFinisher interface {
	FinishesPreFilter()
}

// DeferPreFilter leaves the rest of PreFilter to the first call of FinishPreFilter.
func DeferPreFilter(state fwk.CycleState, finish func() error) {
	state.Write(deferredKey, &immutable[func() error]{sync.OnceValue(finish)})
}

// FinishPreFilter makes the state ready for filters, if it is not. Call it before the state is cloned.
func FinishPreFilter(state fwk.CycleState) error {
	if finish, ok := Noted[func() error](state, deferredKey); ok {
		return finish()
	}
	return nil
}
