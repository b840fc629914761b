package convert

import (
	"cmp"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// resolveEnv gives variables such as limits.memory the borrowed amount. The kubelet would
// read a native limit of 0 as the whole node, and a request of 0 as nothing.
func resolveEnv(spec *v1.PodSpec) {
	containers := slices.Concat(spec.Containers, spec.InitContainers)
	for _, c := range containers {
		for i, variable := range c.Env {
			if variable.ValueFrom == nil || variable.ValueFrom.ResourceFieldRef == nil {
				continue
			}
			ref := variable.ValueFrom.ResourceFieldRef
			source := slices.IndexFunc(containers, func(other v1.Container) bool { return other.Name == cmp.Or(ref.ContainerName, c.Name) })
			for _, m := range moves {
				if source < 0 || ref.Resource != "limits."+string(m.native) && ref.Resource != "requests."+string(m.native) {
					continue
				}
				if _, amount, ok := m.stated(&containers[source]); ok {
					c.Env[i] = v1.EnvVar{Name: variable.Name, Value: m.divide(amount, ref.Divisor)}
				}
			}
		}
	}
}

// divide rounds up, as the kubelet does.
func (m move) divide(amount, divisor resource.Quantity) string {
	if divisor.Sign() <= 0 {
		divisor = resource.MustParse("1")
	}
	unit := min(resources.AmountOf(m.native, divisor), maxAmount)
	return strconv.FormatInt((min(resources.Value(amount), maxAmount)+unit-1)/unit, 10)
}
