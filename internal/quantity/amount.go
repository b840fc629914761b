// Package quantity reads resource quantities that nothing has validated, and
// converts between quantities and amounts. An amount is an int64 in the
// scheduler's unit: millicores for cpu, and whole units for all else.
package quantity

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/saturate"
)

// Amount converts a quantity, rounding up and saturating.
func Amount(name v1.ResourceName, q resource.Quantity) int64 {
	if name == v1.ResourceCPU {
		return saturate.MilliValue(q)
	}
	return saturate.Value(q)
}

// Of returns an amount as a manifest would have it.
func Of(name v1.ResourceName, amount int64) *resource.Quantity {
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
	return name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage || name == qos.ReclaimedMemory ||
		strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}
