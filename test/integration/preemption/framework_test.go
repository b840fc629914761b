package preemption

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestAVictimThatIsNotBoundYetIsRejectedInMemory(t *testing.T) {
	stage := setUp(t, story{"while it waits for its volume", func(s *scene) {
		s.node()
		s.Must(s.Apply(s.Ctx, `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: never}
provisioner: example.com/absent
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: `+s.name+`}
spec: {storageClassName: never, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`))
		s.budget("all", 1)
	}, func(s *scene) {
		a := s.add(urgent(4).Priority(10).With(named("a")).With(func(p *v1.Pod) {
			p.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		}))
		s.Eventually(func() error {
			claim, err := s.Client.CoreV1().PersistentVolumeClaims(s.name).Get(s.Ctx, "data", metav1.GetOptions{})
			if err == nil && claim.Annotations["volume.kubernetes.io/selected-node"] == "" {
				return fmt.Errorf("pod %s has not reached PreBind", a.Name)
			}
			return err
		})
		p := s.add(urgent(4))
		s.WaitBound(p)
		s.WaitEvent(a, "Preempted", string(p.UID))
		s.WaitRejected(a, "Insufficient cpu")

		// Nothing was deleted, so the budget still has its room.
		s.waitNominated(s.add(urgent(4).Priority(200).With(named("second"))))
		s.wantTerminating("p")
	}})
	stage.env.Scheduler(defaultConfig())
	stage.playInTurn(t)
}

func TestNativePodGroups(t *testing.T) {
	group := func(s *scene, mode, class string) func(*v1.Pod) {
		s.Must(s.Apply(s.Ctx, fmt.Sprintf(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: %s}, value: %s}`, "group-"+class, class)))
		s.Eventually(func() error { // Admission may not know the class yet.
			return s.Apply(s.Ctx, fmt.Sprintf(`
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata: {name: group, namespace: %s}
spec: {schedulingPolicy: {gang: {minCount: 1}}, disruptionMode: {%s: {}}, priorityClassName: group-%s}
`, s.name, mode, class))
		})
		return func(p *v1.Pod) { p.Spec.SchedulingGroup = &v1.PodSchedulingGroup{PodGroupName: ptr.To("group")} }
	}
	pair := func(mode, class, preemptibleB string) func(*scene) {
		return func(s *scene) {
			member := group(s, mode, class)
			s.node(pod("a", 10, 4).With(member))
			s.node(pod("b", 10, 4).With(member).Annotation(preemptible, preemptibleB))
		}
	}
	var member func(*v1.Pod)
	stage := setUp(t,
		story{"mode all goes whole", pair("all", "10", ""), evicts(urgent(4), "a b")},
		story{"mode single does not", pair("single", "10", ""), evicts(urgent(4), "a")},
		story{"one refused member keeps all", pair("all", "10", "false"), waits(urgent(4), "2 "+byOptOut)},
		story{"members have the group's priority", pair("single", "500", ""), waits(urgent(4), "2 No preemption victims found")},
		story{"a group does not preempt", func(s *scene) { halves(s); member = group(s, "single", "100") }, func(s *scene) {
			s.WaitRejected(s.add(urgent(2).With(member)))
			s.wantTerminating("")
		}},
	)
	stage.env.Scheduler(defaultConfig(), podGroupsGate)
	stage.playTogether(t)
}

func TestAnExtendersVictimsAreJudged(t *testing.T) {
	// The extender swaps each node's victims for the pod named after them, if there is one.
	var pods map[string]*v1.Pod
	extender := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var args extenderv1.ExtenderPreemptionArgs
		if err := json.NewDecoder(r.Body).Decode(&args); err != nil {
			t.Error(err)
		}
		result := extenderv1.ExtenderPreemptionResult{NodeNameToMetaVictims: map[string]*extenderv1.MetaVictims{}}
		for node, victims := range args.NodeNameToVictims {
			if swap := pods["not-"+victims.Pods[0].Name]; swap != nil {
				result.NodeNameToMetaVictims[node] = &extenderv1.MetaVictims{Pods: []*extenderv1.MetaPod{{UID: string(swap.UID)}}}
			}
		}
		if err := json.NewEncoder(w).Encode(result); err != nil {
			t.Error(err)
		}
	}))
	defer extender.Close()

	stage := setUp(t, story{"only the dearest swap is allowed", func(s *scene) {
		s.node(pod("dropped", 1, 4))
		s.node(pod("a", 1, 2), pod("not-a", 2, 2).Annotation(preemptible, "false"))
		s.node(pod("b", 1, 2), pod("not-b", 3, 2).Label("app", "web"))
		s.node(pod("c", 1, 3), pod("not-c", 4, 1))
		s.node(pod("d", 1, 2), pod("not-d", 50, 2))
		s.budget("web", 0)
		pods = maps.Clone(s.pods)
	}, evicts(urgent(2), "not-d")})
	stage.env.Scheduler(defaultConfig() + fmt.Sprintf("extenders: [{urlPrefix: %q, preemptVerb: preempt}]\n", extender.URL))
	stage.playInTurn(t)
}

func TestABuildWithItsOwnRules(t *testing.T) {
	const checkpointing = "example.com/checkpointing"
	stage := setUp(t,
		story{
			"its checker refuses, and is asked again", func(s *scene) { s.node(pod("a", 10, 4).Annotation(checkpointing, "true")) },
			retries(urgent(4), "1 victims are writing a checkpoint", func(s *scene) { s.annotate("a", checkpointing, "false") }),
		},
		story{"its sorter ranks the nodes", func(s *scene) {
			s.node(pod("a", 10, 4))
			s.node(pod("b", 10, 2).Level(qos.Reclaimed), pod("c", 10, 2).Level(qos.Reclaimed))
		}, evicts(urgent(4), "b c")},
	)
	e := stage.env
	e.SchedulerWith(cluster.SchedulerOptions{
		Program: e.Program("bin/examples/preemption-rules"), Config: e.File("examples/preemption-rules/scheduler-config.yaml"),
	})
	stage.playInTurn(t)
}

func TestStartUpRefusesAMistake(t *testing.T) {
	withArgs := func(args string) string { return configOf(map[string]string{"x": args}) }
	withPlugins := func(plugins string) string { return configHeader + "profiles: [{plugins: " + plugins + "}]" }
	const advice = "  plugins:\n    multiPoint:\n      disabled:\n      - name: DefaultPreemption"
	e := testenv.New(t)
	for name, tt := range map[string]struct{ config, want string }{
		"DefaultPreemption left on": {withPlugins(`{multiPoint: {enabled: [{name: QoSAwarePreemption}]}}`), advice},
		"DefaultPreemption left on for pod groups": {
			withPlugins(`{postFilter: {enabled: [{name: QoSAwarePreemption}], disabled: [{name: DefaultPreemption}]}}`), advice,
		},
		"unknown field":  {withArgs(`{preemptMinInterval: 60}`), `unknown field "preemptMinInterval"`},
		"broken rule":    {withArgs(`{preemptMinIntervalSeconds: -1}`), "profiles[0].pluginConfig[0].args.preemptMinIntervalSeconds"},
		"unknown sorter": {withArgs(`{sorting: {plugins: [{name: Cheapest}]}}`), `args.sorting.plugins[0].name: Unsupported value: "Cheapest"`},
		"a v1beta3 mistake": {
			strings.Replace(withArgs(`{victimSearching: {pluginCollections: [{plugins: [{name: PDBChecker}]}]}}`), "/v1\n", "/v1beta3\n", 1),
			"must include PriorityValueChecker",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, err := e.StartScheduler(e.Ctx, cluster.SchedulerOptions{Config: tt.config})
			if err == nil {
				s.Kill()
				t.Fatal("the scheduler started")
			}
			// The log indents a message's lines and escapes its quotes.
			logged := strings.NewReplacer("\n\t", "\n", `\"`, `"`).Replace(err.Error())
			if !strings.Contains(logged, tt.want) || strings.Contains(logged, "goroutine ") {
				t.Errorf("want %q and no stack trace, got %v", tt.want, err)
			}
		})
	}
}

func TestStartUpWarnsOfACheckerThatIsNeverAsked(t *testing.T) {
	e := testenv.New(t)
	s := e.Scheduler(configOf(map[string]string{"x": `{victimSearching: {pluginCollections: [{plugins: [{name: PriorityValueChecker}, {name: PDBChecker}]}]}}`}))
	e.WaitLog(s, "Warning", "never asked", "PDBChecker")
}
