package gang

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// Resource is where the API server serves PodGroups.
var Resource = v1alpha1.SchemeGroupVersion.WithResource("podgroups")

// maxMinResources bounds what each of a member's cycles adds up over all nodes.
const maxMinResources = 64

// A Group is one version of a PodGroup, with its defaults. It is immutable.
type Group struct {
	v1alpha1.PodGroup
	// Err says what makes no sense in the object. With one, only the metadata is to be trusted.
	Err error
}

// Parse reads a PodGroup as the API server returns it. It works on the untyped
// form because one bad object would fail a whole typed list.
func Parse(object *unstructured.Unstructured) *Group {
	g := &Group{}
	g.Err = g.decode(object)
	g.ObjectMeta = metav1.ObjectMeta{
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(),
		ResourceVersion: object.GetResourceVersion(), Generation: object.GetGeneration(), CreationTimestamp: object.GetCreationTimestamp(),
	}
	g.Spec.MinMember = max(g.Spec.MinMember, 1)
	return g
}

func (g *Group) decode(object *unstructured.Unstructured) error {
	// Quantities are checked first, as decoding would try to expand any exponent.
	raw, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "minResources") // Decoding reports a spec that is no map.
	path := field.NewPath("spec", "minResources")
	if entries, _ := raw.(map[string]any); len(entries) > maxMinResources {
		return field.TooMany(path, len(entries), maxMinResources)
	}
	if _, err := resources.ParseNonNegative(raw, path); err != nil {
		return err
	}
	// A time's own error would not name the field.
	if start, found, _ := unstructured.NestedString(object.Object, "status", "scheduleStartTime"); found {
		if _, err := time.Parse(time.RFC3339, start); err != nil {
			return field.Invalid(field.NewPath("status", "scheduleStartTime"), field.OmitValueType{}, "must be a time in RFC 3339")
		}
	}
	// JSON, unlike the converter, names the field at fault and lets no number wrap.
	text, err := object.MarshalJSON()
	if err == nil {
		err = json.Unmarshal(text, &g.PodGroup)
	}
	if err != nil {
		return fmt.Errorf("decode: %w", err)
	}
	if g.Spec.MinMember < 0 {
		return field.Invalid(field.NewPath("spec", "minMember"), g.Spec.MinMember, "must be at least 1")
	}
	return nil
}

// Key returns the group's namespace and name.
func (g *Group) Key() Key { return Key{Namespace: g.Namespace, Name: g.Name} }

// Need returns how many members must be placed at once. Those that have succeeded need no place.
func (g *Group) Need() int {
	return max(0, int(g.Spec.MinMember)-max(0, int(g.Status.Succeeded)))
}

// Started reports whether the gang has ever had all its members.
func (g *Group) Started() bool { return !g.Status.ScheduleStartTime.IsZero() }

// MinResources returns what the gang asks of the whole cluster, under current names and sorted by them.
func (g *Group) MinResources() resources.List {
	var list resources.List
	for name, q := range g.Spec.MinResources {
		list.Add(resources.CurrentName(name), resources.AmountOf(name, q))
	}
	slices.SortFunc(list, func(a, b resources.Entry) int { return cmp.Compare(a.Resource, b.Resource) })
	return list
}

// Shortfall describes each resource of which less is available than wanted. It returns "" if there is enough of all.
func Shortfall(wanted, available resources.List) string {
	var parts []string
	for _, want := range wanted {
		if name, has := want.Resource, available.Of(want.Resource); want.Value > has {
			parts = append(parts, fmt.Sprintf("%s %s (%s available)", name, resources.Quantity(name, want.Value), resources.Quantity(name, has)))
		}
	}
	return strings.Join(parts, ", ")
}

// Timeout returns how long members hold their nodes for the rest.
func (g *Group) Timeout(p Policy) time.Duration {
	wait := p.Wait
	if seconds := g.Spec.ScheduleTimeoutSeconds; seconds != nil && *seconds > 0 {
		wait = time.Duration(*seconds) * time.Second
	}
	return min(wait, MaxWait)
}
