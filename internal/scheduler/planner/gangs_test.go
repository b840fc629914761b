package planner_test

import (
	"context"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/pkg/plugins/coscheduling"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

type withGangs struct{ framework.Framework }

func (withGangs) ListPlugins() *schedulerconfig.Plugins {
	return &schedulerconfig.Plugins{Permit: schedulerconfig.PluginSet{Enabled: []schedulerconfig.Plugin{{Name: coscheduling.Name}}}}
}

// The gang manager can be ahead of the snapshot. A plan that reported the gang manager's
// surplus would leave its pod waiting for a growth that has already come.
func TestAPlanReportsTheSurplusThatItsSnapshotShows(t *testing.T) {
	member := func(name, node string, priority int32) *v1.Pod {
		return objects.OnlinePod(name, "1", "1Gi").In("g").On(node).Priority(priority).Obj()
	}
	group := &unstructured.Unstructured{Object: must(runtime.DefaultUnstructuredConverter.ToUnstructured(objects.PodGroup("g", 2)))}
	o := newOffline(t, []runtime.Object{
		objects.Node("n1", objects.Native("1", "8Gi")), objects.Node("n2", objects.Native("2", "8Gi")),
		member("a", "n1", 0), member("b", "n2", 99),
	}, []runtime.Object{group})
	planner, key := o.newPlanner(withGangs{o.framework}), gang.Key{Namespace: metav1.NamespaceDefault, Name: "g"}

	must(o.framework.ClientSet().CoreV1().Pods(key.Namespace).Create(o.ctx, member("c", "n2", 99), metav1.CreateOptions{}))
	err := wait.PollUntilContextTimeout(o.ctx, time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return o.gangs.Status(key).Surplus() == 1, nil
	})
	if err != nil {
		t.Fatalf("the gang manager has not counted the new member: %v", err)
	}

	pod := objects.OnlinePod("p", "1", "1Gi").Priority(50).OnlyOn("n1").Obj()
	state, statuses := o.filter(pod)
	plan := must(planner.Plan(o.ctx, state, pod, statuses))
	if surplus, met := plan.Surpluses[key]; plan.Best != nil || !met || surplus != 0 {
		t.Errorf("got %q with the surpluses %v, want no victim and a surplus of 0", choice(plan), plan.Surpluses)
	}
}
