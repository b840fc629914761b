package fastpath

import "k8s.io/client-go/util/flowcontrol"

const (
	// fewNodes is up to where judging every node costs less than upstream's sample.
	fewNodes = 1000

	newShapesAtOnce    = 128
	newShapesPerSecond = 1
)

// An allowance rations the first pods of new shapes. Judging every node of a
// large cluster costs more than upstream's path, which a shape that never
// returns does not pay back. It runs out only in a flood of unlike pods.
type allowance struct {
	tokens flowcontrol.PassiveRateLimiter
}

func newAllowance() allowance {
	return allowance{flowcontrol.NewTokenBucketPassiveRateLimiter(newShapesPerSecond, newShapesAtOnce)}
}

func (a allowance) permits(nodes int) bool { return nodes <= fewNodes || a.tokens.TryAccept() }
