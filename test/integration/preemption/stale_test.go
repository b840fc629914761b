package preemption

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
)

// stallable passes a watch on, except while its lock is held.
type stallable struct {
	http.ResponseWriter
	stall *sync.RWMutex
}

func (s stallable) Write(data []byte) (int, error) {
	s.stall.RLock()
	defer s.stall.RUnlock()
	return s.ResponseWriter.Write(data)
}

func (s stallable) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// stallingPods returns what keeps the pod informer from hearing anything until resume is called.
func (p *proxy) stallingPods(s *scene) (stall func() (resume func())) {
	var stalled sync.RWMutex
	p.onPath(http.MethodGet, "/api/v1/pods", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("allowWatchBookmarks") { // Only informers ask for them.
			w = stallable{w, &stalled}
		}
		p.apiServer.ServeHTTP(w, r)
	})
	return func() func() {
		stalled.Lock()
		resume := sync.OnceFunc(stalled.Unlock)
		s.T.Cleanup(resume)
		return resume
	}
}

func TestABindingWhoseAnswerIsLostKeepsItsRoom(t *testing.T) {
	s := setUp(t, story{given: func(s *scene) {
		s.node()
		s.add(urgent(4).With(named("first")))
		s.add(urgent(4).Priority(50).With(named("second")))
	}}).scenes[0]
	api := newProxy(s.Env)
	stall, answer := api.stallingPods(s), make(chan struct{})
	api.on(s, http.MethodPost, "first/binding", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-answer:
			api.apiServer.ServeHTTP(httptest.NewRecorder(), r)
			fail(w, r)
		case <-r.Context().Done():
		}
	})
	s.SchedulerWith(cluster.SchedulerOptions{Config: defaultConfig(), Kubeconfig: api.kubeconfig})
	s.WaitRejected(s.pods["second"], "Insufficient cpu")

	stall()
	close(answer)
	// A scheduler that takes the binding for failed writes no such event, and gives the node to the second pod.
	s.WaitEvent(s.pods["first"], "Scheduled")
	if node := s.Current(s.pods["second"]).Spec.NodeName; node != "" {
		t.Errorf("the second pod is bound to %s too", node)
	}
}

func TestANewLeaderWaitsForItsPredecessorsBindings(t *testing.T) {
	s := setUp(t, story{given: func(s *scene) {
		s.node()
		s.add(urgent(4))
	}}).scenes[0]
	api := newProxy(s.Env)
	stall := api.stallingPods(s)
	mend := api.onPath(http.MethodPost, "/apis/coordination.k8s.io/v1/namespaces/"+s.name+"/leases", fail)
	standby := s.SchedulerWith(cluster.SchedulerOptions{Config: defaultConfig(), Kubeconfig: api.kubeconfig, Flags: []string{
		"--leader-elect=true", "--leader-elect-resource-namespace=" + s.name, "--leader-elect-retry-period=100ms",
		"--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=5m",
	}})

	resume := stall()
	s.add(pod("unheard-of", 100, 4).On(s.nodeName(1)))
	mend()
	s.WaitLog(standby, "until the pod informer has caught up")
	resume()
	s.WaitRejected(s.pods["p"], "Insufficient cpu")
}
