// Package sharing divides capacity between namespaces. It reads ElasticQuotas, and
// decides which pods they admit and which pods a namespace may take capacity back from.
package sharing

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Resource is where the API server serves ElasticQuotas.
var Resource = v1alpha1.SchemeGroupVersion.WithResource("elasticquotas")

// maxNames bounds the resources that one quota may name.
const maxNames = 64

// Limits are amounts by resource. A limit of 0 differs from none.
type Limits map[v1.ResourceName]int64

// A Quota is one version of an ElasticQuota. It is immutable.
type Quota struct {
	// ObjectMeta has the names, versions and time of creation.
	metav1.ObjectMeta
	// Min and Max have the current names of the reclaimed resources. No Min is above its Max.
	Min, Max Limits
	// Names are the resources of both as they are written, in order.
	Names []v1.ResourceName
	// Used is status.used, or nil if that cannot be read.
	Used v1.ResourceList
	// Err names the field that makes the quota invalid. Min and Names are then those of its last valid version.
	Err error
	// UnknownIn has the pools in which an invalid quota may have had a valid version, whose min is not known. It is nil if that is known.
	UnknownIn sets.Set[PoolKind]

	annotation string // The value of RecordAnnotation.
}

// Parse reads an ElasticQuota as the API server returns it. It works on the
// untyped form because one bad object would fail a whole typed list.
func Parse(object *unstructured.Unstructured) *Quota {
	q := &Quota{annotation: object.GetAnnotations()[RecordAnnotation], ObjectMeta: metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), Generation: object.GetGeneration(),
		ResourceVersion: object.GetResourceVersion(), CreationTimestamp: object.GetCreationTimestamp(),
	}}
	least, minErr := parseList(object, "spec", "min")
	most, maxErr := parseList(object, "spec", "max")
	names := sets.KeySet(least).Union(sets.KeySet(most))
	if q.Err = cmp.Or(minErr, maxErr); q.Err == nil && len(names) > maxNames {
		q.Err = field.TooMany(field.NewPath("spec"), len(names), maxNames)
	}
	if q.Err != nil {
		if earlier, known := q.recorded(); known {
			q.Min, q.Names = earlier.Min, earlier.Names
		} else {
			q.UnknownIn = poolsOfEarlierVersion(object)
		}
		return q
	}
	q.Min, q.Max, q.Names = limitsOf(least), limitsOf(most), sets.List(names)
	for name, amount := range q.Min {
		if limit, ok := q.Max[name]; ok {
			q.Min[name] = min(amount, limit)
		}
	}
	q.Used, _ = parseList(object, "status", "used") // The controller replaces what it cannot read.
	return q
}

func parseList(object *unstructured.Unstructured, parent, name string) (v1.ResourceList, error) {
	raw, _, err := unstructured.NestedFieldNoCopy(object.Object, parent, name)
	if err != nil {
		return nil, field.TypeInvalid(field.NewPath(parent), field.OmitValueType{}, "must be an object")
	}
	return resources.ParseNonNegative(raw, field.NewPath(parent, name))
}

// limitsOf prefers the current name of a reclaimed resource that has both, as an offer does.
func limitsOf(list v1.ResourceList) Limits {
	limits := make(Limits, len(list))
	for name, quantity := range list {
		current := resources.CurrentName(name)
		if _, both := list[current]; current == name || !both {
			limits[current] = resources.AmountOf(current, quantity)
		}
	}
	return limits
}

// SameSpec reports whether the other is the same object, with the same limits and the same fault.
func (q *Quota) SameSpec(other *Quota) bool {
	return q.UID == other.UID && maps.Equal(q.Min, other.Min) && maps.Equal(q.Max, other.Max) &&
		fmt.Sprint(q.Err) == fmt.Sprint(other.Err) && q.UnknownIn.Equal(other.UnknownIn)
}

// UsedBy returns status.used for pods that request this much in all.
func (q *Quota) UsedBy(requests resources.List) v1.ResourceList {
	used := make(v1.ResourceList, len(q.Names))
	for _, name := range q.Names {
		current := resources.CurrentName(name)
		used[name] = *resources.Quantity(current, requests.Of(current))
	}
	return used
}

// governsOnline is false for a quota that is only about lent capacity.
func (q *Quota) governsOnline() bool {
	return len(q.Names) == 0 || slices.ContainsFunc(q.Names, func(name v1.ResourceName) bool { return !resources.IsReclaimed(name) })
}
