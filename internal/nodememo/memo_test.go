package nodememo

import (
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/test/objects"
)

func TestGetDerivesOnlyAfterAChange(t *testing.T) {
	var memo Memo[string, int]
	derived := 0
	node := objects.NodeInfo(objects.Node("n", nil))
	dryRun := node.SnapshotConcrete()
	dryRun.AddPod(objects.Pod("p").Obj())

	for _, step := range []struct {
		name string
		node *framework.NodeInfo
		key  string
		want int
	}{
		{"first look", node, "a", 1},
		{"nothing changed", node, "a", 1},
		{"the key changed", node, "b", 2},
		{"a copy gained a pod", dryRun, "b", 3},
		{"back to the original", node, "b", 4},
	} {
		if got := memo.Get(step.node, step.key, func() int { derived++; return derived }); got != step.want {
			t.Errorf("%s: got derivation %d, want %d", step.name, got, step.want)
		}
	}
}

func TestReplacedNodesDoNotPileUp(t *testing.T) {
	var memo Memo[struct{}, int]
	node := objects.NodeInfo(&v1.Node{})
	for i := range maxNodes + 10 {
		node.Node().Name = strconv.Itoa(i)
		memo.Get(node, struct{}{}, func() int { return i })
	}
	held := 0
	for range memo.entries.Range {
		held++
	}
	if held > maxNodes {
		t.Errorf("the memo holds %d nodes, want at most %d", held, maxNodes)
	}
}
