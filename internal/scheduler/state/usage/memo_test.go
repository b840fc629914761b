package usage

import (
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	featuregatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestGetDerivesOnlyAfterAChange(t *testing.T) {
	var memo NodeMemo[string, int]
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

func TestPodsAssumedInTheSnapshotAreSeen(t *testing.T) {
	featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.GenericWorkload, true)
	snapshot := cache.NewSnapshot(nil, []*v1.Node{objects.Node("n", nil)})
	a, b := objects.Pod("a").On("n").Obj(), objects.Pod("b").On("n").Obj()
	a.UID, b.UID = "a", "b"
	assume := func(pod *v1.Pod) error { return snapshot.AssumePod(&framework.PodInfo{Pod: pod}) }
	forget := func(pod *v1.Pod) error { return snapshot.ForgetPod(klog.Background(), pod) }

	var memo NodeMemo[struct{}, string]
	check := func(changeErr error, want string) {
		t.Helper()
		node, err := snapshot.Get("n")
		if err := errors.Join(changeErr, err); err != nil {
			t.Fatal(err)
		}
		got := memo.Get(node, struct{}{}, func() (names string) {
			for _, info := range node.GetPods() {
				names += info.GetPod().Name
			}
			return names
		})
		if got != want {
			t.Errorf("got the pods %q, want %q", got, want)
		}
	}
	check(nil, "")
	check(assume(a), "a")
	check(errors.Join(forget(a), assume(b)), "b")
	check(forget(b), "")
}

func TestReplacedNodesDoNotPileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var memo NodeMemo[struct{}, int]
		const each = time.Second
		for i := range int(5 * memoLifetime / each) {
			memo.Get(objects.NodeInfo(objects.Node(strconv.Itoa(i), nil)), struct{}{}, func() int { return i })
			time.Sleep(each)
			synctest.Wait()
			held := 0
			for range memo.entries.Range {
				held++
			}
			if want := (i + 1) % int(memoLifetime/each); held != want {
				t.Fatalf("after %d nodes the memo holds %d, want %d", i+1, held, want)
			}
		}
	})
}
