package preempt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

// crowdedNode is one full node whose pods are spread over three tight budgets.
func crowdedNode(seed uint64) *cluster {
	r := rand.New(rand.NewPCG(seed, 0))
	c := &cluster{room: map[string]int32{"x": r.Int32N(3), "y": r.Int32N(3), "z": r.Int32N(2)}}
	var running pods
	var used int64
	for i := range 3 + r.IntN(6) {
		cpu := 1 + r.Int64N(3)
		running = append(running, pod(fmt.Sprint("pod-", i), r.Int32N(50), cpu, pick(r, under(), under("x"), under("y"), under("z"), under("x", "y"))))
		used += cpu
	}
	c.preemptor, c.capacity = pod("p", 100, 1+r.Int64N(used)), resources.List{{Resource: v1.ResourceCPU, Value: used}}
	c.addNode("n1", running)
	return c
}

func (c *cluster) onlyOutcome(policy *Policy) *Outcome {
	return c.search(policy).Shortlist(c.nodes)[0]
}

func TestACriticalPodOverdrawsOnlyWhereAnotherWouldWait(t *testing.T) {
	policy := mustPolicy(t, defaultArgs(), Rules{})
	for seed := range uint64(5000) {
		c := crowdedNode(seed)
		ordinary := c.onlyOutcome(policy)
		if len(ordinary.Victims) == 0 {
			continue
		}
		c.preemptor.Priority = critical
		if got, want := describe(c.onlyOutcome(policy)), describe(ordinary); got != want {
			t.Fatalf("seed %d: a critical pod takes %q, another %q", seed, got, want)
		}
	}
}

// Each order of reprieve is refused by one of the budgets, and room in either would do.
func TestANodeThatIsOutNamesEveryBudgetInTheWay(t *testing.T) {
	c := newCluster(pod("p", 100, 3), pods{pod("a", 10, 1, under("x")), pod("b", 20, 1, under("x")), pod("c", 30, 1, under("y")), pod("d", 40, 1, under("y"))})
	c.room = map[string]int32{"x": 1, "y": 1}
	var got []string
	for _, rejection := range c.onlyOutcome(mustPolicy(t, defaultArgs(), Rules{})).Rejections {
		got = append(got, rejection.Pod.Name+" by "+rejection.Budgets[0].Name)
	}
	if diff := cmp.Diff([]string{"b by x", "d by y"}, slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("refusals (-want +got):\n%s", diff)
	}
}

// A waiting preemptor is retried for the budgets that its rejections name, and no others.
func TestEveryBudgetWhoseRoomWouldHelpIsNamed(t *testing.T) {
	policy := mustPolicy(t, defaultArgs(), Rules{})
	var helped int
	for seed := range uint64(5000) {
		c := crowdedNode(seed)
		blocked := c.onlyOutcome(policy)
		if len(blocked.Victims) > 0 {
			continue
		}
		var named []string
		for _, rejection := range blocked.Rejections {
			for _, key := range rejection.Budgets {
				named = append(named, key.Name)
			}
		}
		for _, name := range []string{"x", "y", "z"} {
			c.room[name]++
			if relaxed := c.onlyOutcome(policy); len(relaxed.Victims) > 0 {
				if helped++; !slices.Contains(named, name) {
					t.Fatalf("seed %d: room in %s gives %q, but the refusals name %v", seed, name, describe(relaxed), named)
				}
			}
			c.room[name]--
		}
	}
	if helped < 500 {
		t.Errorf("room helped in %d cases only", helped)
	}
}
