package preempt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

func of(name string) func(*PodInfo) { return func(r *PodInfo) { r.Gang = gang.Key{Name: name} } }

// gang finds a gang's members, as the planner does in a snapshot.
func (c *cluster) gang(key gang.Key) *Gang {
	g := &Gang{Surplus: c.surplus[key.Name]}
	for _, node := range c.nodes {
		for _, p := range node.Pods {
			if p.Gang == key && !p.Terminating {
				g.Members = append(g.Members, p)
			}
		}
	}
	slices.SortFunc(g.Members, CompareImportance)
	return g
}

func TestGangsAsVictims(t *testing.T) {
	type pods = []*PodInfo
	g, h := of("g"), of("h")
	for name, c := range map[string]struct {
		cpu     int64
		nodes   []pods
		surplus int
		want    string
	}{
		"within the surplus, members go singly":          {4, []pods{{pod("a", 10, 4, g)}, {pod("b", 20, 4, g)}}, 1, "n1: a"},
		"beyond it, the gang goes whole":                 {4, []pods{{pod("a", 10, 4, g)}, {pod("b", 20, 4, g)}}, 0, "n1: b a"},
		"a more important lone pod goes before the gang": {2, []pods{{pod("a", 10, 2, g), pod("x", 20, 2)}, {pod("b", 100, 4, g)}}, 0, "n1: x"},
		"one large member does for two small ones":       {2, []pods{{pod("a", 10, 1, g), pod("b", 20, 1, g), pod("c", 30, 2, g)}}, 1, "n1: c"},
		"a whole gang's room spares other pods":          {3, []pods{{pod("x", 5, 1), pod("a", 10, 1, g), pod("b", 20, 2, g)}}, 0, "n1: b a"},
		"another gang goes if one cannot":                {2, []pods{{pod("a", 10, 2, g), pod("c", 20, 2, h)}, {pod("b", 10, 4, g, optedOut)}}, 0, "n1: c"},
		"a member of equal priority protects all":        {4, []pods{{pod("a", 10, 4, g)}, {pod("b", 100, 4, g)}}, 0, reasonNotWhole},
		"a budget too small for all protects all":        {4, []pods{{pod("a", 10, 4, g, under("x"))}, {pod("b", 10, 4, g, under("x"))}}, 0, reasonNotWhole},
		"a budget that another victim needs too":         {4, []pods{{pod("x", 5, 2, under("x")), pod("a", 10, 2, g)}, {pod("y", 100, 4), pod("b", 10, 0, g, under("x"))}}, 0, reasonNotWhole},
		"a terminating member breaks nothing":            {4, []pods{{pod("a", 10, 4, g, terminating)}, {pod("b", 10, 4, g)}}, 0, "n1: a~"},
	} {
		cl := newCluster(pod("p", 100, c.cpu), c.nodes...)
		cl.surplus, cl.room = map[string]int{"g": c.surplus}, map[string]int32{"x": 1}
		s := cl.search(mustPolicy(t, defaultArgs(), Rules{}))
		outcomes := s.Shortlist(cl.nodes)
		got := strings.Join(outcomes[0].Reasons(), ", ")
		if best := s.Best(outcomes); best != nil {
			got = describe(best)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestLargeGangIsNotTriedOnEachOfItsNodes(t *testing.T) {
	c := newCluster(pod("p", 100, 4))
	for i := range 500 {
		c.addNode(fmt.Sprint("n", i), []*PodInfo{pod(fmt.Sprint("member-", i), 10, 4, of("g"))})
	}
	s := c.search(mustPolicy(t, defaultArgs(), Rules{}))
	if best := s.Best(s.Shortlist(c.nodes)); best == nil || len(best.Victims) != 500 || c.dryRuns > 3 {
		t.Errorf("%d dry runs found %.40s, want a few that find all 500", c.dryRuns, describe(best))
	}
}

func TestNoGangIsEverBroken(t *testing.T) {
	var wentWhole int
	for seed := range uint64(5000) {
		r := rand.New(rand.NewPCG(seed, 1))
		c := randomCluster(r)
		c.surplus = map[string]int{"10": r.IntN(2), "20": r.IntN(3)}
		for _, node := range c.nodes {
			for _, p := range node.Pods {
				if p.Group == nil && p.Priority < 30 && r.IntN(4) == 0 {
					of(fmt.Sprint(p.Priority))(p)
				}
			}
		}
		s := c.search(randomPolicy(t, r))
		all := s.Exhaustive(c.nodes)
		if got, want := describe(s.Best(s.Shortlist(c.nodes))), describe(s.Best(all)); got != want {
			t.Fatalf("seed %d: the shortlist picks %q, the exhaustive search %q", seed, got, want)
		}
		for _, o := range all {
			lost := map[gang.Key]int{}
			for _, v := range o.Victims {
				if v.Gang.Name != "" && !v.Terminating {
					lost[v.Gang]++
				}
			}
			for key, count := range lost {
				if g := c.gang(key); count > g.Surplus {
					if wentWhole++; count != len(g.Members) {
						t.Fatalf("seed %d: %s takes %d of the %d in gang %s, whose surplus is %d", seed, describe(o), count, len(g.Members), key.Name, g.Surplus)
					}
				}
			}
		}
	}
	if wentWhole < 100 {
		t.Errorf("only %d gangs went whole", wentWhole)
	}
}
