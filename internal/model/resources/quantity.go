package resources

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// AmountOf converts a quantity, rounding up and saturating.
func AmountOf(name v1.ResourceName, q resource.Quantity) int64 {
	if name == v1.ResourceCPU {
		return MilliValue(q)
	}
	return Value(q)
}

// Quantity returns an amount as a manifest would have it.
func Quantity(name v1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case name == v1.ResourceCPU:
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case InBytes(name):
		return resource.NewQuantity(amount, resource.BinarySI)
	default:
		return resource.NewQuantity(amount, resource.DecimalSI)
	}
}

// InBytes reports whether a resource is counted in bytes.
func InBytes(name v1.ResourceName) bool {
	return name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage || name == ReclaimedMemory ||
		strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}
