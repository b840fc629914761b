// Package resources names the reclaimed resources, and does arithmetic on amounts of any.
//
// An amount is an int64 in the scheduler's unit: millicores for cpu, and whole
// units for all else. Sums stop at math.MaxInt64 instead of wrapping, so that an
// absurd request never looks small.
package resources
