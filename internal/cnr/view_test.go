package cnr

import (
	"maps"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestEveryViewKeepsItsMoment(t *testing.T) {
	const nodes = 300 // more than there are shards
	rapid.Check(t, func(t *rapid.T) {
		views, models := []*View{{}}, []map[string]*Report{{}}
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, nodes), 1, 40).Draw(t, "nodes") {
			node, report := strconv.Itoa(n), &Report{}
			if rapid.Bool().Draw(t, "delete") {
				report = nil
			}
			model := maps.Clone(models[i])
			model[node] = report
			views, models = append(views, views[i].with(node, report)), append(models, model)
		}
		for i, view := range views {
			for node := range models[len(models)-1] {
				if got, want := view.Get(node), models[i][node]; got != want {
					t.Fatalf("view %d has %p for node %s, want %p", i, got, node, want)
				}
			}
		}
	})
}
