package placement

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
	"github.com/ebb-scheduler/ebb/test/invariants"
)

var seeds = flag.Uint64("seeds", 3, "how many random histories TestNoBindingExceedsWhatIsLent plays")

// Pods, deletions, offers and crashes come in random order, without waiting for
// the scheduler. etcd's revisions then tell what each node lent at each binding.
//
// No scheduler can honour a fall in an offer before it hears of it, so only
// those are made while it is down or has nothing that it could bind.
func TestNoBindingExceedsWhatIsLent(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			e := testenv.New(t)
			h := &history{Env: e, random: rand.New(rand.NewPCG(seed, 0)), offers: map[string]resources.Amounts{}}
			for _, node := range historyNodes {
				e.AddNode(node, objects.Native("16", "64Gi"))
				h.setOffer(node, resources.Amounts{MilliCPU: 4000, Memory: 4000})
			}
			start := h.ledger[len(h.ledger)-1].revision
			h.restart()
			for range 120 {
				h.step()
			}
			h.settle()

			if bindings := h.replay(start); bindings < 15 {
				t.Errorf("only %d pods were bound: the history shows too little", bindings)
			}
		})
	}
}

var historyNodes = []string{"a", "b", "c"}

type history struct {
	*testenv.Env
	random    *rand.Rand
	scheduler *cluster.Scheduler
	created   int
	pods      []*v1.Pod
	offers    map[string]resources.Amounts
	ledger    []offerChange
}

type offerChange struct {
	revision uint64
	node     string
	offer    resources.Amounts
}

func (h *history) step() {
	node := historyNodes[h.random.IntN(len(historyNodes))]
	switch dice := h.random.IntN(100); {
	case dice < 50:
		h.addPod()
	case dice < 78:
		h.endPod()
	case dice < 90:
		h.setOffer(node, h.offers[node].Plus(resources.Amounts{MilliCPU: h.amount(), Memory: h.amount()}))
	case dice < 94:
		h.restart()
	case dice < 97:
		h.settle()
		h.lower(node)
		catchUp(h.Env)
	default:
		h.settle()
		h.scheduler.Kill()
		h.lower(node)
		h.restart()
	}
}

func (h *history) amount() int64 { return 500 * h.random.Int64N(4) }

func (h *history) addPod() {
	h.created++
	request := func() objects.Resources {
		return objects.Lent(strconv.FormatInt(500+h.amount(), 10), strconv.FormatInt(h.amount(), 10))
	}
	pod := objects.Pod(fmt.Sprint("pod-", h.created)).Container(request())
	if h.random.IntN(5) > 0 {
		pod.Level(qos.Reclaimed)
	}
	if h.random.IntN(5) == 0 {
		pod.Sidecar(request())
	}
	h.pods = append(h.pods, h.AddPod(pod))
}

func (h *history) endPod() {
	if len(h.pods) == 0 {
		return
	}
	i := h.random.IntN(len(h.pods))
	// Only a bound pod can succeed. The API server would bind one that had
	// finished in mid-cycle, and upstream's cache would then hold it for good.
	if pod := h.pods[i]; h.random.IntN(2) == 0 || h.Current(pod).Spec.NodeName == "" {
		h.DeletePod(pod)
	} else {
		h.UpdatePodStatus(pod, func(p *v1.Pod) { p.Status.Phase = v1.PodSucceeded })
	}
	h.pods = slices.Delete(h.pods, i, i+1)
}

func (h *history) lower(node string) {
	offer := h.offers[node]
	h.setOffer(node, resources.Amounts{MilliCPU: offer.MilliCPU / 2, Memory: offer.Memory / 2})
	if h.random.IntN(2) == 0 {
		h.setOffer(node, resources.Amounts{})
		h.DeleteCNR(node)
	}
}

func (h *history) setOffer(node string, offer resources.Amounts) {
	h.Lend(node, objects.Lent(strconv.FormatInt(offer.MilliCPU, 10), strconv.FormatInt(offer.Memory, 10)))
	stored, err := h.Dynamic.Resource(report.Resource).Get(h.Ctx, node, metav1.GetOptions{})
	h.Must(err)
	h.offers[node] = offer
	h.ledger = append(h.ledger, offerChange{h.revision(stored), node, offer})
}

func (h *history) restart() {
	if h.scheduler != nil {
		h.scheduler.Kill()
	}
	h.scheduler = h.Scheduler(h.File(exampleConfig))
}

// settle waits until no waiting pod fits anywhere, which also shows that no wake-up was lost.
func (h *history) settle() {
	h.Eventually(func() error {
		count, err := invariants.Recount(h.Ctx, h.Client, h.Dynamic)
		h.Must(err)
		if overlooked := count.Overlooked(); len(overlooked) > 0 {
			return fmt.Errorf("pods wait although they fit: %v; the first with %q", overlooked, testenv.Unschedulable(h.Current(objects.Pod(overlooked[0]).Obj())))
		}
		return nil
	})
}

// revision is comparable across resources, as one etcd holds them all.
func (h *history) revision(object metav1.Object) uint64 {
	revision, err := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	h.Must(err)
	return revision
}

// replay checks each binding since a revision against the offer that then stood.
func (h *history) replay(since uint64) (bindings int) {
	last := h.AddPod(objects.Pod("last").Scheduler("none"))
	events, err := h.Client.CoreV1().Pods(metav1.NamespaceDefault).Watch(h.Ctx, metav1.ListOptions{ResourceVersion: strconv.FormatUint(since, 10)})
	h.Must(err)
	defer events.Stop()

	running := map[string]*v1.Pod{}
	for event := range events.ResultChan() {
		pod, ok := event.Object.(*v1.Pod)
		switch {
		case !ok:
			h.T.Fatalf("watch pods: %v", event.Object)
		case pod.UID == last.UID:
			return bindings
		case event.Type == watch.Deleted || pod.Status.Phase == v1.PodSucceeded:
			delete(running, pod.Name)
		case slices.Contains(historyNodes, pod.Spec.NodeName) && running[pod.Name] == nil:
			running[pod.Name] = pod
			bindings++
			h.checkBinding(pod, running)
		}
	}
	h.T.Fatal("the watch of pods ended early")
	return 0
}

func (h *history) checkBinding(bound *v1.Pod, running map[string]*v1.Pod) {
	var offer resources.Amounts
	for _, change := range h.ledger {
		if change.node == bound.Spec.NodeName && change.revision < h.revision(bound) {
			offer = change.offer
		}
	}
	beside := slices.DeleteFunc(slices.Collect(maps.Values(running)), func(pod *v1.Pod) bool { return pod.Spec.NodeName != bound.Spec.NodeName })
	node := invariants.NewNode(nil, invariants.Amounts{resources.ReclaimedMilliCPU: offer.MilliCPU, resources.ReclaimedMemory: offer.Memory}, beside...)
	for _, name := range node.Overdrawn(invariants.Requests(bound)) {
		if resources.IsReclaimed(name) {
			h.T.Errorf("binding %s took node %s to %d of %s; it lent %d", bound.Name, bound.Spec.NodeName, node.Requested[name], name, node.Has[name])
		}
	}
}
