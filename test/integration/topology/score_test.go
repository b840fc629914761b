package topology

import (
	"strings"
	"testing"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestScoresFollowTheArguments(t *testing.T) {
	for args, want := range map[string]int64{
		`{}`: 66,
		`{scoringStrategy: {type: MostAllocated}}`:                                    18,
		`{scoringStrategy: {type: BalancedAllocation}, resourcePluginPolicy: native}`: 94,
		`{scoringStrategy: {resources: [{name: cpu, weight: 3}]}}`:                    58,
	} {
		t.Run(args, func(t *testing.T) {
			e := testenv.New(t)
			resident := e.AddPod(objects.OnlinePod("resident", "4", "8Gi").NUMABound().On("busy"))
			addNode(e, idle("busy").Listing(0, resident, res("4", "8Gi")))
			addNode(e, objects.Zones("unaligned", nodev1alpha1.TopologyPolicyNone))
			e.AddNode("unreported", roomy)
			scheduler := e.Scheduler(katalystProfile(args), testenv.LogScores)

			pod, shared := e.AddPod(objects.OnlinePod("p", "2", "4Gi").NUMABound()), e.AddPod(objects.OnlinePod("shared", "1", ""))
			const plugin = "NodeResourceTopology"
			got := [...]int64{e.Score(scheduler, pod, plugin, "busy"), e.Score(scheduler, pod, plugin, "unaligned"), e.Score(scheduler, shared, plugin, "unreported")}
			if want := [...]int64{want, 0, 100}; got != want {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestUnknownStrategyStopsStartUp(t *testing.T) {
	e := testenv.New(t)
	_, err := e.StartScheduler(e.Ctx, cluster.SchedulerOptions{Config: katalystProfile(`{scoringStrategy: {type: LeastNUMANodes}}`)})
	if want := "profiles[0].pluginConfig[0].args.scoringStrategy.type: Unsupported value"; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
