package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func reportWithZones(t *testing.T, policy, zones string) *report.Report {
	t.Helper()
	var object map[string]any
	if err := yaml.Unmarshal(fmt.Appendf(nil, "status:\n  topologyPolicy: %s\n  topologyZone: %s", policy, zones), &object); err != nil {
		t.Fatal(err)
	}
	return report.Parse(&unstructured.Unstructured{Object: object})
}

const soundZones = `
  - {type: NIC, name: 5, children: 7}
  - {type: Numa, name: "9", resources: {allocatable: {cpu: 1}}}
  - {type: Socket, name: "2"}
  - type: Socket
    name: "10"
    children:
    - type: Numa
      name: "0"
      resources: {allocatable: {cpu: 7500m, memory: 1Ki}, capacity: {cpu: 8}}
      allocations:
      - {consumer: shop/db/uid, requests: {cpu: 4, other: 1}}
      - {consumer: system}
      children: [{type: Numa, name: bad}]
    - {type: GPU, resources: []}
    - null
  - type: Socket
    name: "3"
    children: [{type: Numa, name: "63", resources: {allocatable: {gpu: 2, memory: 1e30}}}]`

func TestZonesAreParsed(t *testing.T) {
	want := report.Topology{
		Policy: "RestrictedPodLevel", Alignment: report.Restricted, PodScope: true,
		Resources: []v1.ResourceName{"cpu", "gpu", "memory"},
		Zones: []report.Zone{
			{ID: 0, Socket: 1, Capacity: []int64{8000, 0, 1024}, Allocatable: []int64{7500, 0, 1024}, Allocations: []report.Allocation{
				{Pod: report.Consumer{Namespace: "shop", Name: "db", UID: "uid"}, Requests: []int64{4000, 0, 0}},
				{Requests: []int64{0, 0, 0}},
			}},
			{ID: 63, Capacity: []int64{0, 2, report.MaxZoneAmount}, Allocatable: []int64{0, 2, report.MaxZoneAmount}},
		},
	}
	got := reportWithZones(t, "RestrictedPodLevel", soundZones).Topology
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(want, "Digest")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestDigestFollowsTheZones(t *testing.T) {
	digest := func(policy, zones string) uint64 { return reportWithZones(t, policy, zones).Topology.Digest }
	original := digest("RestrictedPodLevel", soundZones)
	if digest("RestrictedPodLevel", strings.Replace(soundZones, "1Ki", "1024", 1)) != original {
		t.Error("the spelling of a quantity changes the digest")
	}
	if digest("RestrictedContainerLevel", soundZones) == original {
		t.Error("the policy does not change the digest")
	}
	for old, changed := range map[string]string{"7500m": "7", "cpu: 8": "cpu: 9", "cpu: 4": "cpu: 3", "db/uid": "db/new", "gpu": "fpga", `"63"`: `"62"`, `"10"`: `"1"`} {
		if digest("RestrictedPodLevel", strings.Replace(soundZones, old, changed, 1)) == original {
			t.Errorf("changing %s does not change the digest", old)
		}
	}
}

func TestDamagedZonesNameTheField(t *testing.T) {
	const sound = `{type: Numa, name: "0", resources: {allocatable: {cpu: 1}}}`
	const first = "status.topologyZone[0].children[0]"
	holding := func(allocations string) string {
		return strings.Replace(sound, "resources", "allocations: "+allocations+", resources", 1)
	}
	for children, want := range map[string]string{
		``:                        "status.topologyZone: Required",
		`7`:                       first + ": Invalid value: must be an object",
		`{type: [Numa]}`:          first + ".type",
		`{type: Numa}`:            first + ".name",
		`{type: Numa, name: 0}`:   first + ".name: Invalid value: must be a string",
		`{type: Numa, name: "0"}`: first + ".resources.allocatable: Required",
		sound + "," + strings.Replace(sound, `"0"`, `"00"`, 1): "children[1].name: Duplicate",
		strings.Replace(sound, `"0"`, `"64"`, 1):               first + ".name",
		strings.Replace(sound, `"0"`, `"-1"`, 1):               first + ".name",
		strings.Replace(sound, "1}", "-1}", 1):                 first + ".resources.allocatable[cpu]",
		strings.Replace(sound, "1}", `"1e-999999999"}`, 1):     first + ".resources.allocatable[cpu]",
		strings.Replace(sound, "1}", "1}, capacity: [8]", 1):   first + ".resources.capacity",
		holding(`{}`):              first + ".allocations: Invalid value: must be a list",
		holding(`[{consumer: 7}]`): first + ".allocations[0].consumer",
		holding(`[{consumer: a/b/c, requests: {memory: lots}}]`): first + ".allocations[0].requests[memory]",
	} {
		zones := "[{type: Socket, children: [" + children + "]}]"
		report := reportWithZones(t, "SingleNUMANodeContainerLevel", zones)
		if err := report.Topology.Err; err == nil || !strings.Contains(err.Error(), want) || len(report.Topology.Zones) > 0 {
			t.Errorf("%s: got %v, want no zones and an error with %q", children, err, want)
		}
		if report.OfferErr != nil {
			t.Errorf("%s: the damage spread to the offer: %v", children, report.OfferErr)
		}
		if err := reportWithZones(t, "None", zones).Topology.Err; err != nil {
			t.Errorf("%s: got %v under a policy that reads no zone", children, err)
		}
	}
}

func TestLimitsOnZones(t *testing.T) {
	zones := func(count int) []objects.Resources { return slices.Repeat([]objects.Resources{{"cpu": "1"}}, count) }
	crowded := objects.Resources{}
	for i := range 257 {
		crowded[v1.ResourceName(fmt.Sprint(i))] = "1"
	}
	listing := func(zoneCount, consumers int) *objects.ZonesBuilder {
		report := objects.Zones("n", "SingleNUMANodePodLevel").Socket(zones(zoneCount)...)
		for i := range zoneCount * consumers {
			report.Allocation(i/consumers, fmt.Sprint("a/b/", i%consumers), nil)
		}
		return report
	}
	for name, tc := range map[string]struct {
		report  *objects.ZonesBuilder
		refused bool
	}{
		"16 restricted": {objects.Zones("n", "RestrictedPodLevel").Socket(zones(16)...), false},
		"17 restricted": {objects.Zones("n", "RestrictedPodLevel").Socket(zones(17)...), true},
		"17 numeric":    {objects.Zones("n", "NumericContainerLevel").Socket(zones(17)...), true},
		"64 single":     {objects.Zones("n", "SingleNUMANodePodLevel").Socket(zones(64)...), false},
		"257 resources": {objects.Zones("n", "SingleNUMANodePodLevel").Socket(crowded), true},

		"2048 consumers in each of 8 zones": {listing(8, 2048), false},
		"2049 consumers":                    {listing(1, 2049), true},
		"16385 allocations":                 {listing(29, 565), true},
	} {
		if err := tc.report.Topology().Err; (err != nil) != tc.refused {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
