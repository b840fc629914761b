package fastpath

import "k8s.io/client-go/util/flowcontrol"

const (
	// fewNodes is how many the plugins evaluate for less than upstream's sample costs.
	fewNodes = 1000

	newClassesAtOnce    = 128
	newClassesPerSecond = 1
)

// A newClassLimiter limits the rate of new classes. Having plugins evaluate every
// node of a large cluster costs more than upstream's path, which a class that never
// returns does not pay back. It runs out only in a flood of unlike pods.
type newClassLimiter struct {
	tokens flowcontrol.PassiveRateLimiter
}

func newLimiter() newClassLimiter {
	return newClassLimiter{flowcontrol.NewTokenBucketPassiveRateLimiter(newClassesPerSecond, newClassesAtOnce)}
}

// allow is asked only about a class's first pod. If another comes, the work is worth it.
func (a newClassLimiter) allow(nodes int) bool { return nodes <= fewNodes || a.tokens.TryAccept() }
