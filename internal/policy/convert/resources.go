package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// limitRangerAnnotation lists what a LimitRange filled in, as in
// "LimitRanger plugin set: cpu request for container a; cpu, memory limit for init container b".
const limitRangerAnnotation = "kubernetes.io/limit-ranger"

// maxAmount caps millicores and bytes, for CEL reads a quantity as a float.
const maxAmount = 100_000_000_000_000

// A move takes a native resource to its reclaimed name.
type move struct {
	native, reclaimed, legacy v1.ResourceName
	// amount converts a native request and limit, either of which may be 0.
	amount func(request, limit resource.Quantity) resource.Quantity
}

var moves = [...]move{
	{v1.ResourceCPU, resources.ReclaimedMilliCPU, resources.LegacyReclaimedMilliCPU, milliCPU},
	{v1.ResourceMemory, resources.ReclaimedMemory, resources.LegacyReclaimedMemory, memoryBytes},
}

// milliCPU takes the request. Less CPU only slows a pod, and limits are often
// many times what it uses.
func milliCPU(request, limit resource.Quantity) resource.Quantity {
	if request.Sign() <= 0 {
		request = limit
	}
	if request.CmpInt64(maxAmount/1000) > 0 {
		return *resource.NewQuantity(maxAmount, resource.DecimalSI)
	}
	return *resource.NewQuantity(request.MilliValue(), resource.DecimalSI)
}

// memoryBytes takes the larger of the two, because less memory kills a pod.
func memoryBytes(request, limit resource.Quantity) resource.Quantity {
	if limit.Cmp(request) > 0 {
		request = limit
	}
	if request.CmpInt64(maxAmount) > 0 {
		return *resource.NewQuantity(maxAmount, resource.DecimalSI)
	}
	// An extended resource is a whole number, and 0.1Gi is not.
	if whole := request.Value(); request.CmpInt64(whole) != 0 {
		return *resource.NewQuantity(whole, resource.DecimalSI)
	}
	return request
}

func moveResources(spec *v1.PodSpec, limitRangerNote string) error {
	var refusals []string
	convert := func(c, standIn *v1.Container) {
		var missing []string
		for _, m := range moves {
			if !m.apply(c, standIn, limitRangerNote) {
				missing = append(missing, "resources.requests."+string(m.native))
			}
		}
		// What a stand-in lacks is reported once, for the stand-in.
		if len(missing) > 0 && standIn == nil {
			refusals = append(refusals, fmt.Sprintf("add %s to container %s", strings.Join(missing, " and "), c.Name))
		}
	}
	for i := range spec.Containers {
		convert(&spec.Containers[i], nil)
	}
	for i := range spec.InitContainers {
		c := &spec.InitContainers[i]
		if isSidecar := c.RestartPolicy != nil && *c.RestartPolicy == v1.ContainerRestartPolicyAlways; isSidecar || len(spec.Containers) == 0 {
			convert(c, nil)
		} else {
			// It ends before the first container starts, so those amounts cost nothing.
			convert(c, &spec.Containers[0])
		}
	}
	if len(refusals) > 0 {
		return errors.New("a pod on lent capacity must say how much it needs: " + strings.Join(refusals, "; "))
	}
	return nil
}

// apply moves the resource, and reports whether there was an amount to move. A
// container that states none takes the reclaimed amount of standIn, if not nil.
func (m move) apply(c, standIn *v1.Container, limitRangerNote string) bool {
	name, amount, ok := m.stated(c)
	if !ok {
		name, amount, ok = m.converted(c, limitRangerNote)
	}
	if !ok && standIn != nil {
		name, amount, ok = m.stated(standIn)
	}
	if !ok {
		return false
	}
	set(c, name, amount)
	// Unlike a missing key, 0 passes a quota and is not filled in by a LimitRange.
	set(c, m.native, resource.MustParse("0"))
	return true
}

// stated returns the reclaimed amount that a container already has.
func (m move) stated(c *v1.Container) (v1.ResourceName, resource.Quantity, bool) {
	for _, name := range []v1.ResourceName{m.reclaimed, m.legacy} {
		if amount := c.Resources.Limits[name]; amount.Sign() > 0 {
			return name, amount, true
		}
	}
	return "", resource.Quantity{}, false
}

// converted returns the reclaimed amount that a container's native one comes to.
func (m move) converted(c *v1.Container, limitRangerNote string) (v1.ResourceName, resource.Quantity, bool) {
	request, limit := c.Resources.Requests[m.native], c.Resources.Limits[m.native]
	if request.Sign() > 0 && m.limitWasDefaulted(c, limitRangerNote) {
		limit = request // A namespace's default says nothing about this container's needs.
	}
	return m.reclaimed, m.amount(request, limit), request.Sign() > 0 || limit.Sign() > 0
}

func (m move) limitWasDefaulted(c *v1.Container, limitRangerNote string) bool {
	return slices.ContainsFunc(strings.Split(limitRangerNote, "; "), func(entry string) bool {
		names, container, _ := strings.Cut(entry, " limit for ")
		return strings.HasSuffix(container, "container "+c.Name) && strings.Contains(" "+names+",", " "+string(m.native)+",")
	})
}

// set gives a container that request and limit.
func set(c *v1.Container, name v1.ResourceName, amount resource.Quantity) {
	for _, list := range []*v1.ResourceList{&c.Resources.Requests, &c.Resources.Limits} {
		if *list == nil {
			*list = v1.ResourceList{}
		}
		(*list)[name] = amount.DeepCopy()
	}
}
