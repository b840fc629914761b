// Package oracle compares ebb's native NUMA policy with the kubelet's own code.
package oracle

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/internal/policy/numa"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

var (
	podCount = flag.Int("pods", 2000, "pods to compare in each test")
	seed     = flag.Uint64("seed", 1, "seed of the machines and pods")
)

const podsPerMachine = 25

// conditions say what the kubelet knows and the report does not.
type conditions struct {
	// splitCores gives every core two threads, and lets pods take one of them.
	splitCores bool
	// agent has ebb's agent write the reports. They leave out plain init
	// containers, and may be made while those run.
	agent bool
	// onlySidecars gives pods no plain init containers.
	onlySidecars bool
}

type tally struct {
	pods, admitted, wide int
	// The disagreements: ebb passed a pod that the kubelet refused, the
	// reverse, or both admitted it to different zones.
	wronglyPassed, wronglyRefused, otherZones int
	examples                                  []string
}

func (t tally) disagreements() int { return t.wronglyPassed + t.wronglyRefused + t.otherZones }

func (t tally) String() string {
	return fmt.Sprintf("%d pods, %d admitted, %d with a container on several zones; %d disagreements: %d wrongly passed, %d wrongly refused, %d on other zones",
		t.pods, t.admitted, t.wide, t.disagreements(), t.wronglyPassed, t.wronglyRefused, t.otherZones)
}

func TestVerdictAndZonesAreTheKubelets(t *testing.T) {
	checkAgreement(t, conditions{}, policies)
}

func TestTheAgentsReportsSufficeWithoutPlainInitContainers(t *testing.T) {
	t.Run("whole cores", func(t *testing.T) {
		checkAgreement(t, conditions{agent: true, onlySidecars: true}, policies)
	})
	t.Run("split cores", func(t *testing.T) {
		singleZone := slices.DeleteFunc(slices.Clone(policies), func(p policy) bool { return p.name == "restricted" })
		checkAgreement(t, conditions{agent: true, onlySidecars: true, splitCores: true}, singleZone)
	})
}

func checkAgreement(t *testing.T, c conditions, under []policy) {
	result := compare(t, c, under)
	t.Log(result)
	for _, example := range result.examples {
		t.Error(example)
	}
}

// A report counts CPUs by zone, and the pod-resources API omits init containers.
// What is lost that way must stay rare.
func TestWhatReportsHideRarelyMatters(t *testing.T) {
	for name, c := range map[string]conditions{
		"split cores": {splitCores: true}, "hidden init containers": {agent: true}, "both": {splitCores: true, agent: true},
	} {
		t.Run(name, func(t *testing.T) {
			result := compare(t, c, policies)
			t.Log(result)
			if wrongVerdicts := result.wronglyPassed + result.wronglyRefused; wrongVerdicts > result.pods/100 || result.disagreements() > result.pods/50 {
				t.Errorf("over 1%% of verdicts or 2%% of placements differ, such as:\n%s", result.examples[0])
			}
		})
	}
}

// With two threads to a core, the init container takes the odd thread and the
// app container a whole core, so the pod holds 3 CPUs and not 2.
func TestEqualReportsHideUnequalVerdicts(t *testing.T) {
	first := objects.OnlinePod("first", "2", "1Gi").Init(objects.Native("1", "1Gi")).Obj()
	second := objects.OnlinePod("second", "5", "1Gi").Obj()
	digests, admitted := sets.New[uint64](), map[int]bool{}
	for _, threads := range []int{1, 2} {
		k := startKubelet(t, &machine{
			policy: policies[0], pinsCPUs: true, sockets: 1, threads: threads,
			zones: []zone{{cpus: 8, reservedCPUs: 1, memory: 8 * gi, reservedMemory: gi}},
		})
		if k.admit(first) == nil {
			t.Fatal("the first pod was refused")
		}
		digests.Insert(k.agentReport([]*v1.Pod{first}).Digest)
		admitted[threads] = k.admit(second) != nil
	}
	if digests.Len() != 1 || !admitted[1] || admitted[2] {
		t.Errorf("got %d reports and, by threads, the verdicts %v; want 1 report, and a refusal with 2 threads only", digests.Len(), admitted)
	}
}

func compare(t *testing.T, c conditions, under []policy) (result tally) {
	for _, p := range under {
		before := result
		for i := uint64(0); result.pods-before.pods < *podCount/len(under); i++ {
			d := dice{rand.New(rand.NewPCG(*seed, i*uint64(len(policies))+uint64(slices.Index(policies, p))))}
			m := d.machine(p, c.splitCores)
			// To the agent, reserving every CPU looks like pinning none. Such a Node has no allocatable CPU either.
			if !c.agent || slices.ContainsFunc(m.zones, func(z zone) bool { return z.cpus > z.reservedCPUs }) {
				runMachine(d, startKubelet(t, m), c, &result)
			}
		}
		pods, admitted := result.pods-before.pods, result.admitted-before.admitted
		if admitted < pods/5 || admitted > pods*4/5 || p.name == "restricted" && result.wide == before.wide {
			t.Errorf("under %s the pods do not exercise both verdicts and every width", p.reported)
		}
	}
	return result
}

// runMachine sends pods to a kubelet. ebb sees only the pods and a report that
// is renewed now and then, so it replays some pods and outlives others.
func runMachine(d dice, k *kubelet, c conditions, result *tally) {
	rules := numa.Rules{Native: true}
	history := []string{fmt.Sprintf("machine %+v", *k.machine)}
	var pods []*v1.Pod
	write := k.fullReport
	if c.agent {
		write = k.agentReport
	}
	report := write(nil)
	renew := func() {
		for _, pod := range pods {
			if !c.agent || !d.oneIn(3) {
				k.initialize(pod)
			}
		}
		report = write(pods)
		history = append(history, "report")
	}

	for n := range podsPerMachine {
		if len(pods) > 0 && d.oneIn(3) {
			// Where pods went depends on who was there at the time, and nothing
			// records that. So the survivors are reported before anyone leaves.
			renew()
			for i := len(pods) - 1; i >= 0; i-- {
				if d.oneIn(3) {
					history = append(history, "delete "+pods[i].Name)
					k.Remove(pods[i])
					pods = slices.Delete(pods, i, i+1)
				}
			}
		}

		pod := d.pod(k.machine, n, c.onlySidecars)
		node := rules.NewNode(report, pods)
		got, passed := node.Placement(rules.NewPod(pod)), node.Admit(rules.NewPod(pod)) == numa.Fits
		want := k.admit(pod)
		if want != nil {
			pods = append(pods, pod)
		}
		line := fmt.Sprintf("%s -> %v", describe(pod), want)
		if !result.count(passed, got, want) {
			if len(result.examples) < 3 {
				result.examples = append(result.examples, fmt.Sprintf("%s\n%s\nebb: passed %t, zones %v", strings.Join(history, "\n"), line, passed, got))
			}
			renew()
		}
		if want != nil {
			history = append(history, line)
		}
	}
}

func (t *tally) count(passed bool, got, want map[string][]int) (agreed bool) {
	t.pods++
	if want != nil {
		t.admitted++
	}
	for _, zones := range want {
		if len(zones) > 1 {
			t.wide++
			break
		}
	}
	switch {
	case passed && want == nil:
		t.wronglyPassed++
	case !passed && want != nil:
		t.wronglyRefused++
	case !cmp.Equal(got, want):
		t.otherZones++
	default:
		return true
	}
	return false
}

func describe(pod *v1.Pod) string {
	text := pod.Name
	for c, kind := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		role := "app"
		if podutil.IsRestartableInitContainer(c) {
			role = "sidecar"
		} else if kind == podutil.InitContainers {
			role = "init"
		}
		r := c.Resources.Requests
		text += fmt.Sprintf(" %s(%s, %s, %s)", role, r.Cpu(), r.Memory(), r.Name(hugePages, ""))
	}
	return text
}
