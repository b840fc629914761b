package report

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

func decodeYAML(text string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{Object: map[string]any{}}
	return object, utilyaml.Unmarshal([]byte(text), &object.Object)
}

func parseText(t *testing.T, text string) *Report {
	t.Helper()
	object, err := decodeYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	return Parse(object)
}

var shortNames = strings.NewReplacer("CPU", string(resources.ReclaimedMilliCPU), "MEM", string(resources.ReclaimedMemory), "OLD", string(resources.LegacyReclaimedMilliCPU))

func lends(entries string) string {
	return "status: {resources: {allocatable: " + shortNames.Replace(entries) + "}}"
}

const cpuPath = "status.resources.allocatable[" + string(resources.ReclaimedMilliCPU) + "]"

var offerCases = map[string]struct {
	text    string
	want    resources.Amounts
	wantErr string
}{
	"no status":                   {text: "{}"},
	"no allocatable":              {text: lends("null")},
	"strings and numbers":         {text: lends("{CPU: 10k, MEM: 1024}"), want: resources.Amounts{MilliCPU: 10_000, Memory: 1024}},
	"fractions round up":          {text: lends("{CPU: 1500m, MEM: 0.5}"), want: resources.Amounts{MilliCPU: 2, Memory: 1}},
	"huge saturates":              {text: lends(`{CPU: "1e100"}`), want: resources.Amounts{MilliCPU: math.MaxInt64}},
	"the legacy name":             {text: lends("{OLD: 5}"), want: resources.Amounts{MilliCPU: 5}},
	"the current name wins":       {text: lends("{OLD: -5, CPU: 0}")},
	"another resource's sign":     {text: lends("{cpu: -1, CPU: 5}"), want: resources.Amounts{MilliCPU: 5}},
	"negative":                    {text: lends("{CPU: -1}"), wantErr: cpuPath},
	"not a quantity":              {text: lends("{CPU: lots}"), wantErr: cpuPath},
	"an exponent that would hang": {text: lends(`{CPU: "1e-999999999"}`), wantErr: cpuPath},
	"not a map":                   {text: lends("[1]"), wantErr: "status.resources.allocatable"},
	"status is not an object":     {text: "status: 3", wantErr: "status.resources.allocatable"},
	"taints are not a list":       {text: "spec: {taints: x}", wantErr: "spec.taints"},
	"a taint's key is no string":  {text: "spec: {taints: [{key: [x]}]}", wantErr: "spec.taints[0]"},
}

func TestParseOffer(t *testing.T) {
	for name, tc := range offerCases {
		switch report := parseText(t, tc.text); {
		case tc.wantErr != "" && !strings.Contains(fmt.Sprint(report.OfferErr), tc.wantErr):
			t.Errorf("%s: got error %v, want one that names %s", name, report.OfferErr, tc.wantErr)
		case tc.wantErr == "" && (report.OfferErr != nil || report.Offer != tc.want):
			t.Errorf("%s: got %v, %v; want %v", name, report.Offer, report.OfferErr, tc.want)
		}
	}
}

func TestGoodTaintsOutliveDamage(t *testing.T) {
	report := parseText(t, `
spec: {taints: [7, {key: a, effect: NoSchedule, qosLevel: shared_cores}, {key: b, effect: PreferNoSchedule}]}
status: 3`)
	if len(report.Taints) != 1 || report.Taints[0].Key != "a" || report.Taints[0].QoSLevel != qos.Shared {
		t.Errorf("got taints %+v, want a for shared_cores alone", report.Taints)
	}
}

func TestHeartbeatGoesStale(t *testing.T) {
	noon := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		annotations string
		later       time.Duration
		want        bool
	}{
		{`{ebb.sh/heartbeat: "2026-01-01T12:00:00Z"}`, 5 * time.Minute, false},
		{`{ebb.sh/heartbeat: "2026-01-01T12:00:00Z"}`, 5*time.Minute + time.Second, true},
		{`{ebb.sh/heartbeat: "2026-01-01T12:00:00Z"}`, -5*time.Minute - time.Second, true},
		{`{ebb.sh/heartbeat: noon}`, 0, true},
		{`{}`, 24 * time.Hour, false},
	} {
		if got := parseText(t, "metadata: {annotations: "+tc.annotations+"}").Stale(noon.Add(tc.later)); got != tc.want {
			t.Errorf("%s, %s after noon: stale = %t, want %t", tc.annotations, tc.later, got, tc.want)
		}
	}
}

func FuzzParseOffer(f *testing.F) {
	for _, tc := range offerCases {
		f.Add(tc.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		object, err := decodeYAML(text)
		if err != nil {
			return
		}
		if offer := Parse(object).Offer; offer.MilliCPU < 0 || offer.Memory < 0 {
			t.Errorf("negative offer %v", offer)
		}
	})
}
