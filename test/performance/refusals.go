package performance

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/workload"
)

// A refusal is a kind of pod that fits on no node of a crowded scene.
type refusal struct {
	name string
	// pod returns the i-th, without its name.
	pod func(i int) *objects.PodBuilder
	// shared deals all pods out to two namespaces that hold the same, and turns on ebb's optional plugins.
	shared bool
	// mounts gives each pod a volume in a zone that has no node.
	mounts bool
	// withoutStock is set where the stock scheduler would need over a quarter of an hour.
	withoutStock bool
}

const (
	residentApp = "resident"
	// refusedReplicas is how many of the pods are in one workload.
	refusedReplicas = 50
)

var refusalKinds = []refusal{
	{name: "batch", pod: largeBatch},
	{name: "shared", pod: largeBatch, shared: true},
	{name: "spread", pod: func(int) *objects.PodBuilder {
		// A zone is missing, and the others have too many already.
		return smallOnline().Label(appLabel, residentApp).With(func(pod *v1.Pod) {
			pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
				{TopologyKey: v1.LabelTopologyZone, MaxSkew: 1, MinDomains: new(int32(zones + 1)), WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: selecting(residentApp)},
			}
		})
	}},
	{name: "batch-spread", pod: func(i int) *objects.PodBuilder { return spreading(i, largeBatch(i)) }},
	{name: "anti-affinity", withoutStock: true, pod: func(i int) *objects.PodBuilder {
		return smallOnline().Label(appLabel, refusedApp(i)).With(func(pod *v1.Pod) {
			apart := v1.PodAffinityTerm{TopologyKey: v1.LabelHostname, LabelSelector: selecting(residentApp)}
			pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{apart}}}
		})
	}},
	{name: "volume", pod: func(int) *objects.PodBuilder { return smallOnline() }, mounts: true},
}

func smallOnline() *objects.PodBuilder { return objects.OnlinePod("", "1", "1Gi") }

func largeBatch(int) *objects.PodBuilder { return objects.ReclaimedPod("", "8k", "8Gi") }

func refusedApp(i int) string { return fmt.Sprint("set-", i/refusedReplicas) }

func selecting(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{appLabel: app}}
}

func spreading(i int, b *objects.PodBuilder) *objects.PodBuilder {
	return b.Label(appLabel, refusedApp(i)).With(func(pod *v1.Pod) {
		pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
			{TopologyKey: v1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: selecting(refusedApp(i))},
		}
	})
}

// crowded has 1,000 pods of the kind, and 5,000 nodes that each have 16 CPUs of their own free, and 5 that they lend.
func (p plan) crowded(kind refusal) *scene {
	machine := workload.Workload{Nodes: []workload.Node{{Size: workload.Size{MilliCPU: 64_000, MemoryMiB: 256 << 10}}}}
	sc := &scene{nodes: machine.Resized(p.scaled(5000), 0).Nodes, report: lendingReport, noneFits: true}
	deal := func(i int, pod *v1.Pod) *v1.Pod {
		if pod.Spec.SchedulerName = schedulerName; kind.shared {
			pod.Namespace = teamName(i % 2)
		}
		return pod
	}
	if kind.shared {
		sc.addTeams(2)
	}
	online := objects.OnlinePod("", "24", "32Gi").Label(appLabel, residentApp)
	residents := []*objects.PodBuilder{online, online, objects.ReclaimedPod("", "27k", "32Gi")}
	sc.running = len(residents) * len(sc.nodes)
	sc.runningPod = func(i int) *v1.Pod { return deal(i, sc.run(i, residents[i/len(sc.nodes)].Obj())) }
	for i := range p.scaled(1000) {
		pod := deal(i, kind.pod(i).Named(fmt.Sprintf("refused-%06d", i)).Obj())
		if kind.mounts {
			sc.mountIn(pod, "elsewhere")
		}
		sc.queued = append(sc.queued, pod)
	}
	return sc
}

// compareRefusals prints what it costs each scheduler to refuse a pod of each kind.
func (o Options) compareRefusals(ctx context.Context, p plan, contenders []contender) error {
	for _, kind := range refusalKinds {
		name, sc := refusals+"-"+kind.name, p.crowded(kind)
		var players []contender
		for _, c := range contenders {
			if kind.withoutStock && c.name == Stock {
				continue
			}
			if kind.shared && c.name == Ebb {
				var err error
				if c, err = c.withOptionalPlugins(); err != nil {
					return err
				}
			}
			players = append(players, c)
		}
		if len(players) == 0 {
			continue
		}
		rows, err := o.takeTurns(ctx, name, sc, players)
		if err != nil {
			return err
		}
		say(o.Out, "\n%s: %d pods that fit none of %d nodes", name, len(sc.queued), len(sc.nodes))
		if err := compare(o.Out, rows, figures{}); err != nil {
			return err
		}
	}
	return nil
}
