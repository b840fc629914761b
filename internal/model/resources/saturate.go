package resources

import (
	"math"
	"math/bits"

	"k8s.io/apimachinery/pkg/api/resource"
)

// SaturatingAdd returns a + b. A negative operand is a sum that has already wrapped.
func SaturatingAdd(a, b int64) int64 {
	if a < 0 || b < 0 || a > math.MaxInt64-b {
		return math.MaxInt64
	}
	return a + b
}

// Percent returns part × 100 ÷ whole, for 0 ≤ part ≤ whole and whole > 0.
func Percent(part, whole int64) int64 {
	hi, lo := bits.Mul64(uint64(part), 100)
	quotient, _ := bits.Div64(hi, lo, uint64(whole))
	return int64(quotient)
}

// Value returns q rounded up to a whole unit, or 0 if it is negative.
func Value(q resource.Quantity) int64 {
	return scaled(q, 0)
}

// MilliValue is Value in thousandths.
func MilliValue(q resource.Quantity) int64 {
	return scaled(q, resource.Milli)
}

func scaled(q resource.Quantity, scale resource.Scale) int64 {
	if q.Sign() <= 0 {
		return 0
	}
	// Comparing quantities exactly would expand an exponent such as 1e999999999.
	if q.AsApproximateFloat64()*math.Pow10(-int(scale)) >= math.MaxInt64 {
		return math.MaxInt64
	}
	if value := q.ScaledValue(scale); value > 0 {
		return value
	}
	return math.MaxInt64
}
