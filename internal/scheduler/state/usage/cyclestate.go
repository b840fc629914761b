package usage

import fwk "k8s.io/kube-scheduler/framework"

// OncePerCycle returns the value under key, building it on first use. Profiles enable a
// plugin point by point, so Filter and Score cannot count on PreFilter having
// run. If it has not, parallel calls may each build a value; any of them will do.
//
// Clones of the state share the value, so it must not be modified.
func OncePerCycle[T any](state fwk.CycleState, key fwk.StateKey, build func() T) *T {
	if data, err := state.Read(key); err == nil {
		if held, ok := data.(*immutable[T]); ok {
			return &held.value
		}
	}
	held := &immutable[T]{build()}
	state.Write(key, held)
	return &held.value
}

type immutable[T any] struct{ value T }

func (i *immutable[T]) Clone() fwk.StateData { return i }
