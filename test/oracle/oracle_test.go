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
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/internal/numa"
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
	// hiddenInit leaves plain init containers out of reports, which may be made
	// while they run.
	hiddenInit bool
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
	for _, p := range policies {
		t.Run(string(p.reported), func(t *testing.T) {
			result := compare(t, p, conditions{})
			t.Log(result)
			for _, example := range result.examples {
				t.Error(example)
			}
			if result.admitted < result.pods/5 || result.admitted > result.pods*4/5 || p.name == "restricted" && result.wide == 0 {
				t.Error("the pods do not exercise both verdicts and every width")
			}
		})
	}
}

// A report counts CPUs by zone, and the pod-resources API omits init containers.
// What is lost that way cannot be predicted, but must stay rare.
func TestWhatReportsHideRarelyMatters(t *testing.T) {
	for name, c := range map[string]conditions{"split cores": {splitCores: true}, "hidden init containers": {hiddenInit: true}} {
		for _, p := range policies {
			t.Run(name+"/"+string(p.reported), func(t *testing.T) {
				result := compare(t, p, c)
				t.Log(result)
				if result.disagreements() > result.pods/25 {
					t.Errorf("over 4%% of pods differ, such as:\n%s", result.examples[0])
				}
			})
		}
	}
}

func compare(t *testing.T, p policy, c conditions) (result tally) {
	for i := uint64(0); result.pods < *podCount/len(policies); i++ {
		d := dice{rand.New(rand.NewPCG(*seed, i*uint64(len(policies))+uint64(slices.Index(policies, p))))}
		runMachine(d, startKubelet(t, d.machine(p, c.splitCores)), c, &result)
	}
	return result
}

// runMachine sends pods to a kubelet. ebb sees only the pods and a report that
// is renewed now and then, so it replays some pods and outlives others.
func runMachine(d dice, k *kubelet, c conditions, result *tally) {
	rules := numa.Rules{Native: true}
	history := []string{fmt.Sprintf("machine %+v", *k.machine)}
	var pods []*v1.Pod
	report := k.report(nil, true)
	renew := func() {
		for _, pod := range pods {
			if !c.hiddenInit || !d.oneIn(3) {
				k.initialize(pod)
			}
		}
		report = k.report(pods, !c.hiddenInit)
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
					k.remove(pods[i])
					pods = slices.Delete(pods, i, i+1)
				}
			}
		}

		pod := d.pod(k.machine, n)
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
