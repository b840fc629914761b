package resources

import (
	"math"
	"math/big"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"pgregory.net/rapid"
)

func TestValue(t *testing.T) {
	for _, tc := range []struct {
		quantity     string
		value, milli int64
	}{
		{"0", 0, 0},
		{"-5", 0, 0},
		{"1n", 1, 1},
		{"1500m", 2, 1500},
		{"2k", 2000, 2_000_000},
		{"4Ei", 1 << 62, math.MaxInt64},
		{"9223372036854775807", math.MaxInt64, math.MaxInt64},
		{"9223372036854775808", math.MaxInt64, math.MaxInt64},
		{"18446744073709551617", math.MaxInt64, math.MaxInt64},
		{"1e30", math.MaxInt64, math.MaxInt64},
		{"1e999999999", math.MaxInt64, math.MaxInt64},
	} {
		q := resource.MustParse(tc.quantity)
		if value, milli := Value(q), MilliValue(q); value != tc.value || milli != tc.milli {
			t.Errorf("%s: got %d and %dm, want %d and %dm", tc.quantity, value, milli, tc.value, tc.milli)
		}
	}
}

func TestArithmeticAgreesWithBigIntegers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		whole := rapid.Int64Min(1).Draw(t, "whole")
		part := rapid.Int64Range(0, whole).Draw(t, "part")

		wantSum := int64(math.MaxInt64)
		if sum := new(big.Int).Add(big.NewInt(part), big.NewInt(whole)); sum.IsInt64() {
			wantSum = sum.Int64()
		}
		if got := SaturatingAdd(part, whole); got != wantSum {
			t.Errorf("Add = %d, want %d", got, wantSum)
		}

		percent := new(big.Int).Mul(big.NewInt(part), big.NewInt(100))
		if got, want := Percent(part, whole), percent.Div(percent, big.NewInt(whole)).Int64(); got != want {
			t.Errorf("Percent = %d, want %d", got, want)
		}
	})
}
