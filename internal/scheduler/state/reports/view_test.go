package reports

import (
	"maps"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/ebb-scheduler/ebb/internal/model/report"
)

func TestEveryViewKeepsItsMoment(t *testing.T) {
	const nodes = 300 // more than there are shards
	rapid.Check(t, func(t *rapid.T) {
		views, models := []*View{{}}, []map[string]*report.Report{{}}
		for i, n := range rapid.SliceOfN(rapid.IntRange(0, nodes), 1, 40).Draw(t, "nodes") {
			node, report := strconv.Itoa(n), &report.Report{}
			if rapid.Bool().Draw(t, "delete") {
				report = nil
			}
			model := maps.Clone(models[i])
			model[node] = report
			views, models = append(views, views[i].With(node, report)), append(models, model)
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
