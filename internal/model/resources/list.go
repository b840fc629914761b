package resources

import v1 "k8s.io/api/core/v1"

// An Entry is the amount of one resource.
type Entry struct {
	Resource v1.ResourceName
	Value    int64
}

// A List has each resource at most once. Pods request few resources, so a
// slice is smaller and quicker than a map.
type List []Entry

// Of returns the amount of a resource, or 0.
func (l List) Of(resource v1.ResourceName) int64 {
	for i := range l {
		if l[i].Resource == resource {
			return l[i].Value
		}
	}
	return 0
}

// Add adds to the amount of a resource, saturating. It ignores a value that is not positive.
func (l *List) Add(resource v1.ResourceName, value int64) {
	if value <= 0 {
		return
	}
	for i := range *l {
		if entry := &(*l)[i]; entry.Resource == resource {
			entry.Value = SaturatingAdd(entry.Value, value)
			return
		}
	}
	*l = append(*l, Entry{resource, value})
}

// AddAll adds every amount of another list.
func (l *List) AddAll(other List) {
	for _, entry := range other {
		l.Add(entry.Resource, entry.Value)
	}
}

// Within reports whether no amount exceeds limit's.
func (l List) Within(limit List) bool {
	for i := range l {
		if l[i].Value > limit.Of(l[i].Resource) {
			return false
		}
	}
	return true
}

// InsufficientReason words a lack of the resource as upstream's NodeResourcesFit does.
func InsufficientReason(resource v1.ResourceName) string {
	if resource == v1.ResourcePods {
		return "Too many pods"
	}
	return "Insufficient " + string(resource)
}
