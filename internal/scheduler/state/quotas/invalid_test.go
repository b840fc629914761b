package quotas

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// A ground is something that a waiting pod could evict for.
type ground struct {
	preemptor types.UID
	// what is a pod of another namespace, or says why the pod could preempt in its own.
	what string
}

// grounds returns those of the pods of b and c.
func (g *game) grounds() sets.Set[ground] {
	found := sets.New[ground]()
	for _, j := range g.where(func(j *job) bool { return j.node < 0 && j.pod.Namespace != "a" }) {
		// Where a is the first to lose a pod, no other may lose one in its place.
		if candidates := g.Candidates(j.pod); slices.Index(candidates.Namespaces(), "a") != 0 {
			for victim := range candidates.pods {
				found.Insert(ground{j.pod.UID, string(victim)})
			}
		}
		if a := g.Try(j.pod, nil); a == nil || !a.Refusal.Refuses() {
			found.Insert(ground{j.pod.UID, "a full node"})
		} else if a.Resolvable {
			found.Insert(ground{j.pod.UID, "a full quota"})
		}
	}
	return found
}

func TestAnInvalidQuotaGivesNoGroundsForAnEviction(t *testing.T) {
	kept := map[bool]int{}
	for seed := range uint64(games) {
		for _, restarts := range []bool{false, true} {
			g := newGame(seed)
			for _, j := range g.jobs { // As if another scheduler had placed them, whatever the shares.
				if g.random.IntN(3) > 0 {
					j.pod, j.node = g.bind(j.pod, "0"), 0
				}
			}
			before := g.grounds()
			invalid := objects.Lent("-1", "")
			if g.native {
				invalid = objects.Native("-1", "")
			}
			if restarts {
				g.history = sharing.NewHistory()
			}
			g.quota("a", invalid, nil)
			after := g.grounds()
			if added := after.Difference(before); len(added) > 0 {
				t.Fatalf("seed %d, with a restart %t: these are new: %v", seed, restarts, added)
			}
			kept[restarts] += len(after)
		}
	}
	if t.Logf("%d grounds stayed, and %d after a restart", kept[false], kept[true]); kept[true] < games/4 || kept[false] <= kept[true] {
		t.Error("want many after a restart, and more without one")
	}
}
