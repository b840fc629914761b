package preempt

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/apis/config"
)

type pods = []*PodInfo

var optedOut = annotated(PreemptibleAnnotation, "false")

func ownedBy(application string) func(*PodInfo) {
	return func(r *PodInfo) {
		r.OwnerReferences = []metav1.OwnerReference{{Kind: "Application", Name: application, Controller: ptr.To(true)}}
	}
}

// The integration tests hold the plain cases. These are the corners.
func TestVictims(t *testing.T) {
	p := func(cpu int64, changes ...func(*PodInfo)) *PodInfo { return pod("p", 100, cpu, changes...) }
	var whole, guarded, budgeted Group
	tests := []struct {
		name    string
		cluster *cluster
		room    map[string]int32
		chain   []config.CheckerCollection
		want    string
		reasons []string
	}{{
		name:    "among equals the reclaimed pod goes",
		cluster: newCluster(p(2), pods{pod("a", 10, 2, reclaimed), pod("b", 10, 2, started(time.Second))}),
		want:    "n1: a",
	}, {
		name:    "then the newer, then the larger UID",
		cluster: newCluster(p(2), pods{pod("a", 10, 1, started(time.Second)), pod("b", 10, 1), pod("c", 10, 1), pod("d", 10, 1)}),
		want:    "n1: d a",
	}, {
		name:    "a terminating pod skips the chain and the budget, and beats any eviction",
		cluster: newCluster(p(2), pods{pod("a", 1, 4)}, pods{pod("b", 5, 2), pod("c", 90, 2, terminating, optedOut, under("x"))}),
		room:    map[string]int32{"x": 0},
		want:    "n2: c~",
	}, {
		name:    "terminating victims count in no key",
		cluster: newCluster(p(4), pods{pod("a", 20, 4)}, pods{pod("b", 10, 2), pod("c", 90, 2, terminating)}),
		want:    "n2: c~ b",
	}, {
		name:    "a terminating pod must still be a candidate",
		cluster: newCluster(p(2, reclaimed), pods{pod("a", 10, 2, terminating), pod("b", 100, 2, terminating, reclaimed)}),
		want:    "none", reasons: []string{"reclaimed pods cannot preempt online pods"},
	}, {
		name:    "a pod over budget is spared before a more important one",
		cluster: newCluster(p(2), pods{pod("a", 10, 1, under("x")), pod("b", 20, 1, under("x")), pod("c", 30, 1), pod("d", 40, 1)}),
		room:    map[string]int32{"x": 1},
		want:    "n1: c a*",
	}, {
		name:    "every matching budget needs room",
		cluster: newCluster(p(4), pods{pod("a", 10, 4, under("x", "y"))}),
		room:    map[string]int32{"x": 1, "y": 0},
		want:    "none", reasons: []string{"victims are protected by a PodDisruptionBudget"},
	}, {
		name:    "a pod under two budgets is deleted, since the Eviction API takes none",
		cluster: newCluster(p(4), pods{pod("a", 10, 4, under("x", "y"))}),
		room:    map[string]int32{"x": 1, "y": 1},
		want:    "n1: a",
	}, {
		name:    "a critical pod overdraws only by what it must",
		cluster: newCluster(pod("p", critical, 4), pods{pod("a", 10, 2, under("x")), pod("b", 20, 2, under("x"))}),
		room:    map[string]int32{"x": 1},
		want:    "n1: b! a*",
	}, {
		name:    "a critical pod too takes one large pod rather than overdraw",
		cluster: newCluster(pod("p", critical, 2), pods{pod("a", 10, 1, under("x")), pod("b", 20, 1, under("x")), pod("c", 30, 2, under("x"))}),
		room:    map[string]int32{"x": 1},
		want:    "n1: c*",
	}, {
		name: "fewer last resorts come before the sorters",
		cluster: newCluster(pod("p", critical, 4),
			pods{pod("a", 1, 2, under("x")), pod("b", 1, 2, under("x"))}, pods{pod("c", 90, 4, under("x"))}),
		room: map[string]int32{"x": 0},
		want: "n2: c!",
	}, {
		name:    "without PDBChecker a budget has no say",
		cluster: newCluster(p(2), pods{pod("a", 10, 2, under("x")), pod("b", 20, 2)}),
		room:    map[string]int32{"x": 0},
		chain:   []config.CheckerCollection{{Plugins: rules("PriorityValueChecker")}},
		want:    "n1: a",
	}, {
		name:    "malformed potential-victims excludes every application",
		cluster: newCluster(p(4, annotated(PotentialVictimsAnnotation, `{"application":"x"}`)), pods{pod("a", 10, 4, ownedBy("x"))}),
		want:    "none", reasons: []string{"victims are not in potential-victims"},
	}, {
		name:    "a listed application may go",
		cluster: newCluster(p(4, annotated(PotentialVictimsAnnotation, `[{"queue":"q","application":"x"}]`)), pods{pod("a", 10, 4, ownedBy("x"))}),
		want:    "n1: a",
	}, {
		name: "one reason for each kind of refusal",
		cluster: newCluster(p(4), pods{
			pod("a", 1, 1, optedOut), pod("b", 2, 1, optedOut), pod("c", 3, 1, annotated(LauncherAnnotation, "node-manager")), pod("d", 4, 1),
		}),
		want: "none", reasons: []string{"victims are not preemptible", "victims are not launched by kubelet"},
	}, {
		name:    "with no refusal, upstream's reasons",
		cluster: newCluster(p(4), pods{pod("a", 10, 2), pod("b", 100, 2)}, pods{pod("c", 100, 4)}),
		want:    "none", reasons: []string{"Insufficient cpu", "No preemption victims found for incoming pod"},
	}, {
		name:    "a group goes whole, from every node",
		cluster: newCluster(p(2), pods{pod("a", 10, 2, in(&whole)), pod("b", 10, 2, in(&whole))}, pods{pod("c", 10, 1, in(&whole)), pod("d", 100, 3)}),
		want:    "n1: a b c",
	}, {
		name:    "one refused member keeps its group",
		cluster: newCluster(p(4), pods{pod("a", 10, 4, in(&guarded))}, pods{pod("b", 10, 4, in(&guarded), optedOut)}),
		want:    "none", reasons: []string{"victims are not preemptible", "victims are not preemptible"},
	}, {
		name:    "a group's members are charged to a budget together",
		cluster: newCluster(p(4), pods{pod("a", 10, 4, in(&budgeted), under("x"))}, pods{pod("b", 10, 4, in(&budgeted), under("x"))}, pods{pod("c", 50, 4)}),
		room:    map[string]int32{"x": 1},
		want:    "n3: c",
	}}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			args := defaultArgs()
			if tt.chain != nil {
				args.VictimSearching.PluginCollections = tt.chain
			}
			tt.cluster.room = tt.room
			s := tt.cluster.search(mustPolicy(t, args, Rules{}))
			outcomes := s.Shortlist(tt.cluster.nodes)
			if got := describe(s.Best(outcomes)); got != tt.want {
				t.Fatalf("got %q, want %q", got, tt.want)
			}
			if tt.want != "none" {
				return
			}
			var reasons []string
			for _, o := range outcomes {
				reasons = append(reasons, o.Reasons()...)
			}
			if diff := cmp.Diff(tt.reasons, reasons); diff != "" {
				t.Errorf("reasons (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAFailedDryRunCostsItsNodeOnly(t *testing.T) {
	c := newCluster(pod("p", 100, 4), pods{pod("a", 10, 4)}, pods{pod("b", 20, 4)})
	s := c.search(mustPolicy(t, defaultArgs(), Rules{}))
	working := s.cluster.DryRun
	s.cluster.DryRun = func(node *Node) (DryRun, error) {
		if node.Name == "n1" {
			return nil, errors.New("broken")
		}
		return working(node)
	}
	outcomes := s.Shortlist(c.nodes)
	if got := describe(s.Best(outcomes)); got != "n2: b" || !slices.Equal(outcomes[0].Reasons(), []string{"broken"}) {
		t.Errorf("got %q with %q for n1, want b and the error", got, outcomes[0].Reasons())
	}
}

func TestRevise(t *testing.T) {
	c := newCluster(pod("p", 100, 1), pods{
		pod("a", 10, 1, under("x")), pod("b", 20, 1, under("x")), pod("guarded", 30, 1, optedOut), pod("equal", 100, 1), pod("empty", 10, 0),
	})
	c.room = map[string]int32{"x": 1}
	for _, tt := range []struct {
		proposed []types.UID
		want     string
	}{
		{[]types.UID{"b"}, "n1: b*"},
		{[]types.UID{"b", "empty"}, "n1: b* empty"},
		{[]types.UID{"a", "b"}, "victims are protected by a PodDisruptionBudget"},
		{[]types.UID{"a", "guarded"}, "victims are not preemptible"},
		{[]types.UID{"a", "equal"}, "an extender refused the victims"},
		{[]types.UID{"a", "unknown"}, "an extender refused the victims"},
		{[]types.UID{"empty"}, "Insufficient cpu"},
		{nil, "an extender refused the victims"},
	} {
		o := &Outcome{Node: c.nodes[0]}
		c.search(mustPolicy(t, defaultArgs(), Rules{})).Revise(o, sets.New(tt.proposed...))
		got := describe(o)
		if len(o.Victims) == 0 {
			got = o.Reasons()[0]
		}
		if got != tt.want {
			t.Errorf("proposing %v: got %q, want %q", tt.proposed, got, tt.want)
		}
	}
}
