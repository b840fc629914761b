package fastpath

import "k8s.io/client-go/util/flowcontrol"

const (
	// fewNodes is how many the plugins judge for less than upstream's sample costs.
	fewNodes = 1000

	newShapesAtOnce    = 128
	newShapesPerSecond = 1
)

// An allowance rations the first pods of new shapes. Having plugins judge every
// node of a large cluster costs more than upstream's path, which a shape that never
// returns does not pay back. It runs out only in a flood of unlike pods.
type allowance struct {
	tokens flowcontrol.PassiveRateLimiter
}

func newAllowance() allowance {
	return allowance{flowcontrol.NewTokenBucketPassiveRateLimiter(newShapesPerSecond, newShapesAtOnce)}
}

// permits is asked only about a shape's first pod. If another comes, the work is worth it.
func (a allowance) permits(nodes int) bool { return nodes <= fewNodes || a.tokens.TryAccept() }
