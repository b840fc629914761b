package gang

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/qos"
	"github.com/ebb-scheduler/ebb/internal/quantity"
	"github.com/ebb-scheduler/ebb/internal/saturate"
)

// Amounts are resources under their current names, in the scheduler's units.
type Amounts map[v1.ResourceName]int64

// amountsOf converts a list, adding up the two names of a reclaimed resource.
func amountsOf(list v1.ResourceList) Amounts {
	amounts := make(Amounts, len(list))
	for name, q := range list {
		amounts.Add(name, quantity.Amount(name, q))
	}
	return amounts
}

// Add adds to the amount of a resource, saturating.
func (a Amounts) Add(name v1.ResourceName, value int64) {
	name = qos.CurrentName(name)
	a[name] = saturate.Add(a[name], value)
}

// Shortfall describes each resource of which there is less than a asks for. It
// returns "" if there is enough of all.
func (a Amounts) Shortfall(available Amounts) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(a)) {
		if a[name] > available[name] {
			parts = append(parts, fmt.Sprintf("%s %s (%s available)", name, quantity.Of(name, a[name]), quantity.Of(name, available[name])))
		}
	}
	return strings.Join(parts, ", ")
}
