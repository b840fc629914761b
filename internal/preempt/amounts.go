package preempt

import (
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/saturate"
)

// An Amount is a quantity of a resource, in the scheduler's unit for it.
type Amount struct {
	Resource v1.ResourceName
	Value    int64
}

// Amounts has each resource at most once. Pods request few resources, so a
// slice is smaller and quicker than a map.
type Amounts []Amount

// Of returns the amount of a resource, or 0.
func (a Amounts) Of(resource v1.ResourceName) int64 {
	for i := range a {
		if a[i].Resource == resource {
			return a[i].Value
		}
	}
	return 0
}

// Add adds to the amount of a resource, saturating.
func (a *Amounts) Add(resource v1.ResourceName, value int64) {
	if value <= 0 {
		return
	}
	for i := range *a {
		if amount := &(*a)[i]; amount.Resource == resource {
			amount.Value = saturate.Add(amount.Value, value)
			return
		}
	}
	*a = append(*a, Amount{resource, value})
}

// How the resource filters, upstream's and ebb's, word a shortage.
const (
	tooManyPods  = "Too many pods"
	insufficient = "Insufficient "
)

// shortageReason returns a resource filter's reason for a lack of the resource.
func shortageReason(resource v1.ResourceName) string {
	if resource == v1.ResourcePods {
		return tooManyPods
	}
	return insufficient + string(resource)
}

// ShortResource is the inverse of shortageReason.
func ShortResource(reason string) (v1.ResourceName, bool) {
	if reason == tooManyPods {
		return v1.ResourcePods, true
	}
	resource, ok := strings.CutPrefix(reason, insufficient)
	return v1.ResourceName(resource), ok
}
