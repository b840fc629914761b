package sharing

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

// A Pod is what sharing knows of one.
type Pod struct {
	UID      types.UID
	Priority int32
	// Bound is when the pod was bound, or zero.
	Bound    time.Time
	Requests resources.List
	// Gang is the PodGroup that the pod names, if any.
	Gang gang.Key
}

// Order puts first the pod that a namespace gives up last:
//  1. the higher priority;
//  2. the earlier binding, and any before none;
//  3. the lower UID.
func Order(a, b *Pod) int {
	switch {
	case a.Priority != b.Priority:
		return cmp.Compare(b.Priority, a.Priority)
	case a.Bound.IsZero() && !b.Bound.IsZero():
		return 1
	case b.Bound.IsZero() && !a.Bound.IsZero():
		return -1
	default:
		return cmp.Or(a.Bound.Compare(b.Bound), cmp.Compare(a.UID, b.UID))
	}
}

// A Party is a preemptor that is not critical, or a pod that it might preempt.
type Party struct {
	Namespace string
	Reclaimed bool
}

// A Basis is what decides whether one pod may preempt another.
type Basis int

const (
	// ByPriority needs the other to have a lower priority.
	ByPriority Basis = iota
	// ByShare needs a Claim on the other. Between the namespaces of a pool, priority counts for nothing.
	ByShare
	// Never holds between pools.
	Never
)

// BasisOf returns that between a preemptor and a pod.
func (q *Quotas) BasisOf(preemptor, pod Party) Basis {
	if preemptor.Namespace == pod.Namespace || !preemptor.Reclaimed && pod.Reclaimed {
		return ByPriority
	}
	switch pool := q.PoolOf(preemptor.Namespace, preemptor.Reclaimed); {
	case pool != q.PoolOf(pod.Namespace, pod.Reclaimed):
		return Never
	case pool == Ungoverned:
		return ByPriority
	default:
		return ByShare
	}
}

// A Unit is one placed pod, or the members that a gang cannot do without.
type Unit struct {
	Pods []*Pod
	// Floor is the standing of the namespace's pods before the unit, and Position that with the unit.
	Floor, Position Standing
}

// Units yields those of a namespace, from the last to the first. The placed pods are in Order, and
// request that much in all. A gang's first need members are one unit, which stands where the last of them does.
func (s Share) Units(placed []*Pod, requests resources.List, need func(gang.Key) int) iter.Seq[Unit] {
	return func(yield func(Unit) bool) {
		var cores map[gang.Key][]*Pod
		left, position := slices.Clone(requests), s.Standing(requests)
		for i, pod := range slices.Backward(placed) {
			pods := placed[i : i+1]
			if pod.Gang != (gang.Key{}) {
				if cores == nil {
					cores = coresOf(placed[:i+1], need)
				}
				if core := cores[pod.Gang]; len(core) > 0 {
					switch order := Order(pod, core[len(core)-1]); {
					case order < 0:
						continue
					case order == 0:
						pods = core
					}
				}
			}
			for _, pod := range pods {
				subtract(left, pod.Requests)
			}
			floor := s.Standing(left)
			if !yield(Unit{pods, floor, position}) {
				return
			}
			position = floor
		}
	}
}

// coresOf returns the first need members of each gang.
func coresOf(placed []*Pod, need func(gang.Key) int) map[gang.Key][]*Pod {
	cores := map[gang.Key][]*Pod{}
	for _, pod := range placed {
		if pod.Gang != (gang.Key{}) {
			cores[pod.Gang] = append(cores[pod.Gang], pod)
		}
	}
	for key, members := range cores {
		cores[key] = members[:min(len(members), need(key))]
	}
	return cores
}

// A Claim is a waiting pod's right to capacity that other namespaces hold.
//
// Its standing counts the namespace's placed pods, its waiting pods of higher priority, and the pod
// with the members that its gang needs. So whatever the namespace places later cannot push the pod
// behind those that it removed, and preemption ends. Comparing the namespaces' totals would loop.
type Claim struct {
	Pool     PoolKind
	Standing Standing
	// TolerancePercent is how far a namespace may be above the standing before it loses a pod.
	TolerancePercent int64
	// Above is a standing that a namespace must be above to lose a pod. Only an invalid quota sets one.
	Above Standing
}

// Reclaims reports whether the pod may preempt a unit of another namespace in its pool.
// If not, it may not preempt any unit before that one either.
func (c Claim) Reclaims(u Unit) bool {
	return c.MayReclaimFrom(u.Position) && u.Floor.Compare(c.Standing) >= 0
}

// MayReclaimFrom is false if a namespace of that standing has no unit for the pod.
func (c Claim) MayReclaimFrom(standing Standing) bool {
	return (c.Pool == Lent || c.Pool == Native && c.Standing.IsZero()) && standing.exceeds(c.Standing, c.TolerancePercent) && standing.Compare(c.Above) > 0
}

// Largest returns the most of each resource that this many of the pods can request together.
func Largest(count int, pods []resources.List) (sum resources.List) {
	for _, total := range Sum(pods...) {
		amounts := make([]int64, len(pods))
		for i, pod := range pods {
			amounts[i] = pod.Of(total.Resource)
		}
		slices.Sort(amounts)
		for _, amount := range amounts[max(0, len(amounts)-count):] {
			sum.Add(total.Resource, amount)
		}
	}
	return sum
}
