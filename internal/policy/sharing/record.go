package sharing

import (
	"encoding/json"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/lru"
)

// An invalid quota counts for the other namespaces with its last valid min. Otherwise a typing error would change their
// guarantees and what they may borrow. This file finds that min.

// RecordAnnotation is where the controller keeps a quota's last valid min, for programs that start after it has become invalid.
const RecordAnnotation = "ebb.sh/last-valid-min"

// maxRemembered bounds a History. It is the most namespaces that Kubernetes supports.
const maxRemembered = 10000

// A record has the min and the names of an object's last valid version up to a generation. Both are nil if there was none.
type record struct {
	UID        types.UID         `json:"uid"`
	Generation int64             `json:"generation"`
	Min        Limits            `json:"min"`
	Names      []v1.ResourceName `json:"names"`
}

// isCurrent is false for a record that a valid version may have followed, and for a copy of another object's.
func (r record) isCurrent(q *Quota) bool {
	return r.UID == q.UID && (r.Generation == q.Generation || r.Generation == q.Generation-1)
}

// recorded returns the record of an invalid quota, unless it is missing, malformed or out of date.
func (q *Quota) recorded() (r record, known bool) {
	if q.Generation <= 1 { // It has never had another spec.
		return record{}, true
	}
	if json.Unmarshal([]byte(q.annotation), &r) != nil || max(len(r.Min), len(r.Names)) > maxNames ||
		slices.ContainsFunc(slices.Collect(maps.Values(r.Min)), func(amount int64) bool { return amount < 0 }) {
		return record{}, false
	}
	return r, r.isCurrent(q)
}

func (q *Quota) record() record { return record{q.UID, q.Generation, q.Min, q.Names} }

// Record returns the value that RecordAnnotation should have, or "" if none is known, and whether it has that value.
func (q *Quota) Record() (value string, stored bool) {
	if q.UnknownIn != nil {
		return "", false
	}
	text, err := json.Marshal(q.record())
	utilruntime.Must(err) // Names and integers always encode.
	return string(text), string(text) == q.annotation
}

// A History parses the versions of ElasticQuotas in order. What it has seen counts before the annotation,
// which the edit that makes a quota invalid may also remove or replace.
type History struct {
	byUID *lru.Cache // types.UID → record
}

// NewHistory returns one that has seen nothing.
func NewHistory() History { return History{lru.New(maxRemembered)} }

// Parse is the package's Parse for an object's next version.
func (h History) Parse(object *unstructured.Unstructured) *Quota {
	q := Parse(object)
	if kept, ok := h.byUID.Get(q.UID); ok && q.Err != nil {
		if seen := kept.(record); seen.isCurrent(q) { // A broken watch can skip versions.
			q.Min, q.Names, q.UnknownIn = seen.Min, seen.Names, nil
		}
	}
	if q.UnknownIn == nil {
		h.byUID.Add(q.UID, q.record())
	}
	return q
}
