package sample

import (
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/saturate"
)

// Resource is one of the two things that a node lends.
type Resource int

const (
	// CPU is counted in millicores.
	CPU Resource = iota
	// Memory is counted in bytes.
	Memory
)

// Native returns the name under which ordinary pods request r.
func (r Resource) Native() v1.ResourceName {
	return [...]v1.ResourceName{CPU: v1.ResourceCPU, Memory: v1.ResourceMemory}[r]
}

// Reclaimed returns the name under which r is lent.
func (r Resource) Reclaimed() v1.ResourceName {
	return [...]v1.ResourceName{CPU: qos.ReclaimedMilliCPU, Memory: qos.ReclaimedMemory}[r]
}

// Resources lists every Resource.
func Resources() [2]Resource { return [...]Resource{CPU, Memory} }

// Amount holds a quantity of each Resource.
type Amount [2]int64

// AmountOf returns the native CPU and memory of a resource list.
func AmountOf(list v1.ResourceList) Amount {
	return Amount{CPU: saturate.MilliValue(list[v1.ResourceCPU]), Memory: saturate.Value(list[v1.ResourceMemory])}
}

// Plus adds two amounts that are not negative. It saturates, so that an absurd
// request cannot wrap around into spare capacity.
func (a Amount) Plus(b Amount) Amount {
	for r := range a {
		a[r] = saturate.Add(a[r], b[r])
	}
	return a
}

// Minus subtracts b, stopping at 0.
func (a Amount) Minus(b Amount) Amount {
	for r := range a {
		a[r] = max(0, a[r]-b[r])
	}
	return a
}
