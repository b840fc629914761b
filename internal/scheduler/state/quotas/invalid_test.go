package quotas

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// grounds are what the waiting pods of b and c could evict for: a pod of another namespace, or their own quota's refusal.
func (g *game) grounds() sets.Set[[2]types.UID] {
	found := sets.New[[2]types.UID]()
	for _, j := range g.where(func(j *job) bool { return j.node < 0 && j.pod.Namespace != "a" }) {
		for victim := range g.Candidates(j.pod).pods {
			found.Insert([2]types.UID{j.pod.UID, victim})
		}
		if a := g.Try(j.pod, nil); a != nil && a.Refusal.Refuses() && a.Resolvable {
			found.Insert([2]types.UID{j.pod.UID})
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
			invalid := objects.ElasticQuota("a", objects.Lent("-1", ""), nil)
			if g.native {
				invalid = objects.ElasticQuota("a", objects.Native("-1", ""), nil)
			}
			if invalid.SetGeneration(2); restarts {
				g.setQuota("a", "a", nil)
			}
			g.setQuota("a", "a", sharing.Parse(invalid))
			after := g.grounds()
			if added := after.Difference(before); len(added) > 0 {
				t.Fatalf("seed %d, with a restart %t: these preemptors and victims are new: %v", seed, restarts, added)
			}
			kept[restarts] += len(after)
		}
	}
	if t.Logf("%d grounds stayed, and %d after a restart", kept[false], kept[true]); kept[true] < games/4 || kept[false] <= kept[true] {
		t.Error("want many after a restart, and more without one")
	}
}
