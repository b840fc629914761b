package sharing

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// version is a generation of the quota whose UID is "u".
func version(generation int64, cpus, annotation string) *unstructured.Unstructured {
	object := objects.ElasticQuota("a", objects.Native(cpus, ""), nil)
	object.SetUID("u")
	object.SetGeneration(generation)
	object.SetAnnotations(map[string]string{RecordAnnotation: annotation})
	return object
}

func recordOf(uid string, generation, milliCPU int) string {
	return fmt.Sprintf(`{"uid":%q,"generation":%d,"min":{"cpu":%d},"names":["cpu"]}`, uid, generation, milliCPU)
}

func TestAnInvalidQuotaHasItsLastValidMin(t *testing.T) {
	type versions = []*unstructured.Unstructured
	const neverValid = `{"uid":"u","generation":1,"min":null,"names":null}`
	two, six := Limits{"cpu": 2000}, Limits{"cpu": 6000}
	for name, tc := range map[string]struct {
		seen versions
		min  Limits
		// record is empty if the min is unknown.
		record string
		stored bool
	}{
		"a valid one":                  {seen: versions{version(2, "2", "")}, min: two, record: recordOf("u", 2, 2000)},
		"the version before was valid": {seen: versions{version(3, "-1", recordOf("u", 2, 2000))}, min: two, record: recordOf("u", 3, 2000)},
		"the record is up to date":     {seen: versions{version(2, "-1", recordOf("u", 2, 2000))}, min: two, record: recordOf("u", 2, 2000), stored: true},
		"the record missed a version":  {seen: versions{version(4, "-1", recordOf("u", 2, 2000))}},
		"another object's record":      {seen: versions{version(2, "-1", recordOf("other", 1, 2000))}},
		"a new object":                 {seen: versions{version(1, "-1", recordOf("other", 1, 2000))}, record: neverValid},
		"no version was valid":         {seen: versions{version(2, "-1", neverValid)}, record: `{"uid":"u","generation":2,"min":null,"names":null}`},
		"no record":                    {seen: versions{version(2, "-1", "")}},
		"a negative amount":            {seen: versions{version(2, "-1", recordOf("u", 2, -1))}},
		"a word for an amount":         {seen: versions{version(2, "-1", `{"uid":"u","generation":2,"min":{"cpu":"two"}}`)}},

		"the edit removed the record":  {seen: versions{version(1, "6", ""), version(2, "-1", "")}, min: six, record: recordOf("u", 2, 6000)},
		"the edit replaced the record": {seen: versions{version(1, "6", ""), version(2, "-1", recordOf("u", 1, 2000))}, min: six, record: recordOf("u", 2, 6000)},
		"edits outran the record": {
			seen: versions{version(1, "2", ""), version(2, "6", ""), version(3, "-1", ""), version(4, "-2", "")}, min: six, record: recordOf("u", 4, 6000),
		},
		"the watch missed a version": {seen: versions{version(1, "6", ""), version(3, "-1", "")}},
		"the record has what the watch missed": {
			seen: versions{version(1, "6", ""), version(3, "-1", recordOf("u", 2, 2000))}, min: two, record: recordOf("u", 3, 2000),
		},
		"the record came late": {
			seen: versions{version(2, "-1", ""), version(2, "-1", recordOf("u", 2, 2000))}, min: two, record: recordOf("u", 2, 2000), stored: true,
		},
	} {
		history := NewHistory()
		var q *Quota
		for _, object := range tc.seen {
			q = history.Parse(object)
		}
		if record, stored := q.Record(); !cmp.Equal(q.Min, tc.min) || q.UnknownIn.Has(Native) != (tc.record == "") || record != tc.record || stored != tc.stored {
			t.Errorf("%s: got the min %v, unknown in %v, and the record %q, stored %t; want %v, %q and %t", name, q.Min, q.UnknownIn, record, stored, tc.min, tc.record, tc.stored)
		}
	}
}

func TestARecordKeepsANameThatOnlyTheMaxHas(t *testing.T) {
	const want = `{"uid":"","generation":%d,"min":{"cpu":2000},"names":["cpu","pods"]}`
	valid := objects.ElasticQuota("a", objects.Native("2", ""), objects.Resources{v1.ResourcePods: "9"})
	valid.SetGeneration(2)
	invalid := version(3, "-2", fmt.Sprintf(want, 2))
	invalid.SetUID("")
	for _, object := range []*unstructured.Unstructured{valid, invalid} {
		if got, _ := Parse(object).Record(); got != fmt.Sprintf(want, object.GetGeneration()) {
			t.Errorf("generation %d has the record %s", object.GetGeneration(), got)
		}
	}
}

func TestARecordThatComesLateIsAChange(t *testing.T) {
	unknown := Parse(version(2, "-1", ""))
	for _, record := range []string{recordOf("u", 2, 2000), `{"uid":"u","generation":2}`} {
		if unknown.SameSpec(Parse(version(2, "-1", record))) {
			t.Errorf("the record %s changes nothing", record)
		}
	}
	if !unknown.SameSpec(Parse(version(2, "-1", "{"))) {
		t.Error("a malformed record is a change")
	}
}
