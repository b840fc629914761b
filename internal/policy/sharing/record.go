package sharing

import (
	"encoding/json"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// RecordAnnotation is where the controller keeps a quota's last valid min, for programs that start after it has become invalid.
const RecordAnnotation = "ebb.sh/last-valid-min"

// A record has the min and the names of the last valid version up to a generation. Both are nil if there was none.
type record struct {
	Generation int64             `json:"generation"`
	Min        Limits            `json:"min"`
	Names      []v1.ResourceName `json:"names"`
}

// lastValid returns the record of an invalid quota, unless it is missing, malformed or out of date.
func lastValid(generation int64, annotation string) (r record, known bool) {
	if generation <= 1 { // It has never had another spec, so an annotation is a copy of another object's.
		return record{}, true
	}
	if json.Unmarshal([]byte(annotation), &r) != nil || max(len(r.Min), len(r.Names)) > maxNames ||
		slices.ContainsFunc(slices.Collect(maps.Values(r.Min)), func(amount int64) bool { return amount < 0 }) {
		return record{}, false
	}
	// A valid version may have followed any earlier record.
	return r, r.Generation == generation || r.Generation == generation-1
}

// RecordToWrite returns the value that RecordAnnotation should have, or "" if it has that value or none is known.
func (q *Quota) RecordToWrite() string {
	text, err := json.Marshal(record{q.Generation, q.Min, q.Names})
	utilruntime.Must(err) // Names and integers always encode.
	if q.UnknownIn != nil || string(text) == q.annotation {
		return ""
	}
	return string(text)
}
