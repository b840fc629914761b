package sharing

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func quota(namespace string, least, most objects.Resources) *Quota {
	return Parse(objects.ElasticQuota(namespace, least, most))
}

func quotas(all ...*Quota) *Quotas { return NewQuotas(all) }

func TestParse(t *testing.T) {
	const cpu, lent = v1.ResourceCPU, resources.ReclaimedMilliCPU
	for name, tc := range map[string]struct {
		spec     any
		min, max Limits
		err      string
	}{
		"no spec":               {min: Limits{}, max: Limits{}},
		"numbers and text":      {spec: map[string]any{"min": map[string]any{"cpu": 0.5}, "max": map[string]any{"cpu": "2", "pods": int64(0)}}, min: Limits{cpu: 500}, max: Limits{cpu: 2000, "pods": 0}},
		"a min above its max":   {spec: map[string]any{"min": map[string]any{"cpu": "3"}, "max": map[string]any{"cpu": "2"}}, min: Limits{cpu: 2000}, max: Limits{cpu: 2000}},
		"a legacy name":         {spec: map[string]any{"min": map[string]any{string(resources.LegacyReclaimedMilliCPU): "2k"}}, min: Limits{lent: 2000}, max: Limits{}},
		"both names":            {spec: map[string]any{"max": map[string]any{string(resources.LegacyReclaimedMilliCPU): "2k", string(lent): "1k"}}, min: Limits{}, max: Limits{lent: 1000}},
		"a huge quantity":       {spec: map[string]any{"max": map[string]any{"cpu": "9e99"}}, min: Limits{}, max: Limits{cpu: math.MaxInt64}},
		"a negative quantity":   {spec: map[string]any{"max": map[string]any{"cpu": "-1"}}, err: "spec.max[cpu]"},
		"no quantity":           {spec: map[string]any{"min": map[string]any{"cpu": "1.2.3"}}, err: "spec.min[cpu]"},
		"a list for a map":      {spec: map[string]any{"min": []any{}}, err: "spec.min"},
		"a spec that is a word": {spec: "none", err: "spec: Invalid value: must be an object"},
	} {
		object := objects.ElasticQuota("a", nil, nil)
		object.Object["spec"] = tc.spec
		q := Parse(object)
		if (q.Err != nil) != (tc.err != "") || !strings.Contains(fmt.Sprint(q.Err), tc.err) || !cmp.Equal(q.Min, tc.min) || !cmp.Equal(q.Max, tc.max) {
			t.Errorf("%s: got min %v, max %v and %v; want %v, %v and %q", name, q.Min, q.Max, q.Err, tc.min, tc.max, tc.err)
		}
	}
}

func TestAnInvalidQuotaIsUnknownInThePoolsThatItNames(t *testing.T) {
	lent, native := objects.Lent("-1", ""), objects.Native("-1", "")
	for name, tc := range map[string]struct {
		generation  int64
		least, most objects.Resources
		used        map[string]any
		want        sets.Set[PoolKind]
	}{
		"it was never valid": {1, lent, nil, nil, nil},
		"a lent min":         {2, lent, nil, nil, sets.New(Lent)},
		"a native max":       {2, nil, native, nil, sets.New(Native)},
		"a name has gone":    {2, native, nil, map[string]any{string(resources.ReclaimedMemory): "0"}, sets.New(Lent, Native)},
	} {
		object := objects.ElasticQuota("a", tc.least, tc.most)
		object.SetGeneration(tc.generation)
		object.Object["status"] = map[string]any{"used": tc.used}
		if got := Parse(object).UnknownIn; !got.Equal(tc.want) {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("cpu", "1", string(resources.ReclaimedMemory), "9e99", int64(1))
	f.Add(string(resources.LegacyReclaimedMilliCPU), "8Ei", "", "-0", int64(math.MaxInt64))
	f.Fuzz(func(t *testing.T, minName, least, maxName, most string, lent int64) {
		limits := func(name, quantity string) objects.Resources {
			return objects.Resources{v1.ResourceName(name): quantity}
		}
		all := quotas(quota("a", limits(minName, least), limits(maxName, most)), quota("b", limits(maxName, most), nil))
		total := resources.Amounts{MilliCPU: max(0, lent), Memory: max(0, lent/3)}
		if guarantee := AmountsOf(all.Lent(total).Share("a").Guarantee); !guarantee.Within(total) {
			t.Errorf("%v is guaranteed of %v", guarantee, total)
		}
	})
}

func TestTheOldestQuotaAppliesAndThenTheFirstByName(t *testing.T) {
	named := func(name string, second int64) *Quota {
		return &Quota{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: name, CreationTimestamp: metav1.Unix(second, 0)}}
	}
	if got := quotas(named("a", 2), named("c", 1), named("b", 1), named("d", 1)).Of("a").Name; got != "b" {
		t.Errorf("%s applies, want b", got)
	}
}

func TestLentGuarantees(t *testing.T) {
	total := resources.Amounts{MilliCPU: 20_000, Memory: 1000}
	for name, tc := range map[string]struct {
		a, b objects.Resources
		want resources.Amounts
	}{
		"no min":                          {nil, objects.Lent("8k", ""), resources.Amounts{}},
		"mins that fit":                   {objects.Lent("8k", "100"), objects.Lent("8k", "100"), resources.Amounts{MilliCPU: 8000, Memory: 100}},
		"each resource scales by itself":  {objects.Lent("30k", "100"), objects.Lent("10k", "100"), resources.Amounts{MilliCPU: 15_000, Memory: 100}},
		"CPU alone brings its fraction":   {objects.Lent("8k", ""), nil, resources.Amounts{MilliCPU: 8000, Memory: 400}},
		"memory alone, and scaled":        {objects.Lent("", "1500"), objects.Lent("10k", ""), resources.Amounts{MilliCPU: 15_000, Memory: 750}},
		"a 0 that is written stays":       {objects.Lent("8k", "0"), nil, resources.Amounts{MilliCPU: 8000}},
		"an invalid quota joins no sum":   {objects.Lent("20k", "0"), objects.Lent("20k", "-1"), resources.Amounts{MilliCPU: 20_000}},
		"a fraction of a unit is dropped": {objects.Lent("0", "1000"), objects.Lent("0", "2000"), resources.Amounts{Memory: 333}},
	} {
		if got := AmountsOf(quotas(quota("a", tc.a, nil), quota("b", tc.b, nil)).Lent(total).Share("a").Guarantee); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestTicketsKeepTheirOrderWhileTheOffersMove(t *testing.T) {
	ticket := func(lentCores, cores, gibibytes int64) Standing {
		total := resources.Amounts{MilliCPU: 1000 * lentCores, Memory: lentCores << 32}
		return quotas().Lent(total).Ticket("a", resources.Amounts{MilliCPU: 1000 * cores, Memory: gibibytes << 30})
	}
	tickets := []Standing{ticket(10, 1, 1), ticket(0, 2, 1), ticket(1000, 1, 12), ticket(5, 4, 0)}
	for i := range tickets[1:] {
		if tickets[i].Compare(tickets[i+1]) >= 0 {
			t.Errorf("%v is not below %v", tickets[i], tickets[i+1])
		}
	}
}

func TestStandingsCompareExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	number := func() int64 { return max(1, math.MaxInt64>>random.IntN(63)-random.Int64N(3)) }
	for range 20_000 {
		a, b, percent := Standing{number(), number()}, Standing{number(), number()}, random.Int64N(3)*50
		x, y := big.NewRat(a.excess, a.total), big.NewRat(b.excess, b.total)
		if a.Compare(b) != x.Cmp(y) || a.exceeds(b, percent) != (x.Cmp(y.Mul(y, big.NewRat(100+percent, 100))) > 0) {
			t.Fatalf("%v against %v, with %d%%", a, b, percent)
		}
	}
}

func TestWhatDecidesBetweenTwoPods(t *testing.T) {
	all := quotas(quota("native", objects.Native("1", ""), nil), quota("empty", nil, nil), quota("lent", objects.Lent("1", ""), nil), quota("invalid", objects.Lent("-1", ""), nil))
	for _, tc := range []struct {
		preemptor, pod Party
		want           Basis
	}{
		{Party{"native", false}, Party{"native", false}, ByPriority},
		{Party{"none", false}, Party{"lent", false}, ByPriority},
		{Party{"native", false}, Party{"none", true}, ByPriority},
		{Party{"native", false}, Party{"empty", false}, ByShare},
		{Party{"native", true}, Party{"none", true}, ByShare},
		{Party{"none", true}, Party{"lent", false}, Never},
		{Party{"none", false}, Party{"native", false}, Never},
		{Party{"native", false}, Party{"none", false}, Never},
		{Party{"none", false}, Party{"invalid", false}, Never},
	} {
		if got := all.BasisOf(tc.preemptor, tc.pod); got != tc.want {
			t.Errorf("%v and %v: got %d, want %d", tc.preemptor, tc.pod, got, tc.want)
		}
	}
}

func TestAdmit(t *testing.T) {
	all := quotas(quota("a", objects.Native("4", ""), objects.Native("6", "0")), quota("b", objects.Native("4", ""), nil))
	cpus := func(count int64) resources.List {
		return resources.List{{Resource: v1.ResourceCPU, Value: 1000 * count}}
	}
	for name, tc := range map[string]struct {
		reclaimed bool
		requests  resources.List
		use       Use
		want      string
	}{
		"within min, in a full pool":      {requests: cpus(1), use: Use{cpus(3), cpus(3), cpus(8)}},
		"borrowing the last unused min":   {requests: cpus(1), use: Use{cpus(5), cpus(5), cpus(7)}},
		"borrowing from a full pool":      {requests: cpus(1), use: Use{cpus(4), cpus(4), cpus(8)}, want: "ElasticQuota a has no unused min of cpu to borrow"},
		"with terminating pods":           {requests: cpus(1), use: Use{Held: cpus(6)}, want: "ElasticQuota a would exceed its max of cpu"},
		"over a max that it leaves alone": {use: Use{cpus(9), cpus(9), cpus(9)}},
		"a max of 0":                      {requests: resources.List{{Resource: v1.ResourceMemory, Value: 1}}, want: "ElasticQuota a would exceed its max of memory"},
		"a reclaimed pod borrows no min":  {reclaimed: true, requests: cpus(1), use: Use{cpus(4), cpus(4), cpus(8)}},
	} {
		if got := all.Admit("a", tc.reclaimed, tc.requests, tc.use).String(); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAGangsNeededMembersStandAsOneWhereTheLastDoes(t *testing.T) {
	share, one := Share{Total: ListOf(resources.Amounts{MilliCPU: 10})}, ListOf(resources.Amounts{MilliCPU: 1})
	var placed []*Pod
	for i, name := range []string{"g1", "x", "g2", "y", "g3"} {
		pod := &Pod{UID: types.UID(name), Bound: time.Unix(int64(i), 0), Requests: one}
		if name[0] == 'g' {
			pod.Gang.Name = "g"
		}
		placed = append(placed, pod)
	}
	placed[4].Bound, placed[0].Bound, placed[0].Priority = time.Time{}, time.Unix(9, 0), 1
	if !slices.IsSortedFunc(placed, Order) {
		t.Fatal("the order is not by priority and then binding, with the unbound last")
	}
	var got []string
	for unit := range share.Units(placed, ListOf(resources.Amounts{MilliCPU: 5}), func(gang.Key) int { return 2 }) {
		got = append(got, fmt.Sprintf("%s×%d %d-%d", unit.Pods[0].UID, len(unit.Pods), unit.Floor.excess, unit.Position.excess))
	}
	if diff := cmp.Diff([]string{"g3×1 4-5", "y×1 3-4", "g1×2 1-3", "x×1 0-1"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestReclaims(t *testing.T) {
	of := func(hundredths int64) Standing { return Standing{hundredths, 100} }
	for name, tc := range map[string]struct {
		claim           Claim
		floor, position int64
		want            bool
	}{
		"just beyond the tolerance":       {Claim{Pool: Lent, Standing: of(10), TolerancePercent: 10}, 11, 12, true},
		"at the tolerance":                {Claim{Pool: Lent, Standing: of(10), TolerancePercent: 10}, 10, 11, false},
		"it would leave less":             {Claim{Pool: Lent, Standing: of(10), TolerancePercent: 10}, 9, 50, false},
		"within the guarantee":            {Claim{Pool: Lent, Standing: of(0), TolerancePercent: 0}, 0, 0, false},
		"native, for a guarantee":         {Claim{Pool: Native, Standing: of(0), TolerancePercent: 10}, 0, 1, true},
		"native, for more than guarantee": {Claim{Pool: Native, Standing: of(1), TolerancePercent: 10}, 50, 51, false},
		"ungoverned":                      {Claim{Pool: Ungoverned, Standing: of(0), TolerancePercent: 10}, 50, 51, false},
	} {
		if got := tc.claim.Reclaims(Unit{Floor: of(tc.floor), Position: of(tc.position)}); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestSharesGoByGuaranteeDemandAndMax(t *testing.T) {
	pod := func(namespace, milliCPU, node string) *v1.Pod {
		return objects.ReclaimedPod("p", milliCPU, "").Namespace(namespace).On(node).Obj()
	}
	all := quotas(quota("guaranteed", objects.Lent("20", ""), nil), quota("capped", nil, objects.Lent("5", "")), quota("idle", objects.Lent("30", ""), nil))
	pods := []*v1.Pod{
		pod("guaranteed", "999", ""), pod("capped", "999", ""), pod("modest", "3", ""), pod("greedy", "40", "overdrawn"), pod("greedy", "999", ""), objects.Pod("online").Obj(),
	}
	total, holdings := all.Survey(map[string]resources.Amounts{"overdrawn": {MilliCPU: 10}, "free": {MilliCPU: 60}}, pods, qos.Classifier{}.IsReclaimed)
	got := []string{fmt.Sprint(total.MilliCPU)}
	for _, h := range holdings {
		got = append(got, fmt.Sprint(h.Namespace, " ", h.Share.MilliCPU))
	}
	if diff := cmp.Diff([]string{"100", "greedy 36", "capped 5", "guaranteed 56", "idle 0", "modest 3"}, got); diff != "" {
		t.Error(diff)
	}
}
