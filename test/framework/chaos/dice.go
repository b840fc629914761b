package chaos

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// Dice are the random numbers for one purpose, so that what is drawn does not depend on timing.
type Dice struct{ *rand.Rand }

// NewDice returns the same numbers for the same seed and purpose.
func NewDice(seed uint64, purpose string) Dice {
	var key [32]byte
	copy(key[:], fmt.Sprint(seed, " ", purpose))
	return Dice{rand.New(rand.NewChaCha8(key))}
}

// Between includes both ends.
func (d Dice) Between(least, most int) int { return least + d.IntN(most-least+1) }

// Seconds returns a time between so many seconds.
func (d Dice) Seconds(least, most float64) time.Duration {
	return time.Duration(d.Between(int(least*1000), int(most*1000))) * time.Millisecond
}

// OneOf picks a choice.
func OneOf[T any](d Dice, choices ...T) T { return choices[d.IntN(len(choices))] }
