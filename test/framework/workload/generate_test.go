package workload

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
)

func TestResizingKeepsTheGeneratedShapes(t *testing.T) {
	for _, w := range []Workload{Generated(), Generated().Resized(5000, 8152)} {
		nodes, pods, names := sets.New[Size](), sets.New[Size](), sets.New[string]()
		for _, node := range w.Nodes {
			nodes.Insert(node.Size)
			names.Insert(node.Name)
		}
		for _, pod := range w.Pods {
			pods.Insert(pod.Size)
			names.Insert(pod.Name)
		}
		if len(nodes) != 27 || len(pods) != 124 || len(names) != len(w.Nodes)+len(w.Pods) {
			t.Errorf("%d nodes of %d shapes and %d pods of %d have %d names; want the trace's 27 and 124 shapes, and a name each",
				len(w.Nodes), len(nodes), len(w.Pods), len(pods), len(names))
		}
	}
}
