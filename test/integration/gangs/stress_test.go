package gangs

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/test/framework/chaos"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

var (
	stressSeed = flag.Uint64("stress.seed", 1, "The first seed of TestStress.")
	stressRuns = flag.Uint64("stress.runs", 1, "How many seeds TestStress tries.")
)

const (
	stressNodes = 6
	// partialLimit is how long a gang may be seen partly bound: its binds, or its evictions, are separate calls.
	partialLimit = 5 * time.Second
)

// A job stands in for a workload's controller and kubelets. It replaces evicted
// pods, and makes progress only while all its pods run, as a real gang does.
type job struct {
	name     string
	size     int
	template *objects.PodBuilder
	arrives  time.Duration
	// work is how many more steps it must run for.
	work int

	created      int
	partialSince time.Time
	// interrupted is true if the scheduler was killed between two of its binds or evictions.
	interrupted bool
}

func randomJobs(rng *rand.Rand) []*job {
	var jobs []*job
	for i := range 20 {
		j := &job{name: fmt.Sprint("lone", i), size: 1, arrives: time.Duration(rng.IntN(3000)) * time.Millisecond, work: 3 + rng.IntN(8)}
		j.template = objects.OnlinePod("", strconv.Itoa(1+rng.IntN(4)), "").Priority(10 * rng.Int32N(3))
		if i%2 == 0 {
			j.name, j.size = fmt.Sprint("gang", i), 2+rng.IntN(stressNodes-2)
			j.template.In(j.name)
		}
		j.template.Label("job", j.name)
		jobs = append(jobs, j)
	}
	return jobs
}

// step returns how many of the job's pods it found evicted.
func (j *job) step(w *world, all []v1.Pod) (evicted int) {
	if j.created == 0 && j.size > 1 {
		w.group(j.name, j.size)
	}
	var live, bound []*v1.Pod
	for _, pod := range all {
		switch {
		case pod.Labels["job"] != j.name:
		case pod.DeletionTimestamp != nil:
			w.DeletePod(&pod)
			evicted++
		case pod.Spec.NodeName == "":
			live = append(live, &pod)
		default:
			live, bound = append(live, &pod), append(bound, &pod)
		}
	}
	for range j.size - len(live) {
		j.created++
		w.AddPod(j.template.Named(fmt.Sprint(j.name, "-", j.created)))
	}

	switch {
	case len(bound) == 0 || len(bound) == j.size:
		j.partialSince, j.interrupted = time.Time{}, false
	case j.partialSince.IsZero():
		j.partialSince = time.Now()
	case time.Since(j.partialSince) > partialLimit && !j.interrupted:
		w.T.Fatalf("%s has had %d of %d members bound for %s", j.name, len(bound), j.size, partialLimit)
	}
	if len(bound) == j.size {
		if j.work--; j.work == 0 {
			w.setPhase(v1.PodSucceeded, bound...)
		} else {
			w.setPhase(v1.PodRunning, slices.DeleteFunc(bound, func(p *v1.Pod) bool { return p.Status.Phase == v1.PodRunning })...)
		}
	}
	return evicted
}

func TestStress(t *testing.T) {
	for seed := *stressSeed; seed < *stressSeed+*stressRuns; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { stress(newWorld(t, stressNodes), seed) })
	}
}

func stress(w *world, seed uint64) {
	w.start(config)
	w.Controller()
	// It outranks everything, and can never start.
	w.group("giant", stressNodes+2)
	giant := w.members("giant", stressNodes+2, pod("").Priority(100))

	jobs, began, evictions := randomJobs(rand.New(rand.NewPCG(seed, 0))), time.Now(), 0
	// The loop below does the killing, as it must know which jobs that interrupts.
	var due atomic.Bool
	driver := chaos.NewDriver(w.Ctx, logr.Discard(), seed)
	defer driver.Wait()
	driver.Start(chaos.Track{
		Name: "restarts", Faults: []chaos.Fault{{Name: "kill -9 of the scheduler", Inflict: func(chaos.Dice) { due.Store(true) }}},
		Pause: func(d chaos.Dice, round int) time.Duration {
			return d.Seconds(0.5+2*float64(round), 2.5+float64(round))
		},
		Over: func(round int) bool { return round == 2 },
	})
	w.EventuallyWithin(3*time.Minute, func() error {
		restart := due.Swap(false)
		if restart {
			w.scheduler.Kill()
		}
		pods := w.pods()
		for _, j := range jobs {
			if time.Since(began) > j.arrives {
				evictions += j.step(w, pods)
				j.interrupted = j.interrupted || restart && !j.partialSince.IsZero()
			}
		}
		if restart {
			w.start(config)
		}
		if jobs = slices.DeleteFunc(jobs, func(j *job) bool { return j.work == 0 }); len(jobs) > 0 {
			return fmt.Errorf("%d jobs have not run, among them %s", len(jobs), jobs[0].name)
		}
		return nil
	})
	w.T.Logf("all jobs ran in %s, with %d evictions", time.Since(began).Round(time.Second), evictions)

	// The giant holds no room, and evicts nobody when it tries again.
	var fillers []*v1.Pod
	for i := range stressNodes {
		fillers = append(fillers, w.AddPod(pod(fmt.Sprint("filler-", i))))
	}
	w.allBind(fillers...)
	w.scheduler.Kill()
	w.start(config)
	w.waitRejections("no_room", 1)
	w.allWait(giant)
	w.waitNominated(0)
	for _, filler := range fillers {
		if w.Current(filler).DeletionTimestamp != nil {
			w.T.Errorf("%s was evicted for a gang that cannot start", filler.Name)
		}
	}
}
