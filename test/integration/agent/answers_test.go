package agent

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A middleman answers the agent's call. apiServer passes one on.
type middleman func(w http.ResponseWriter, request *http.Request, apiServer http.Handler)

// through returns the flag that puts a middleman between the agent and the API server.
func (r *rig) through(handle middleman) string {
	address, err := url.Parse(r.Config.Host)
	r.Must(err)
	apiServer := httputil.NewSingleHostReverseProxy(address)
	apiServer.Transport, err = rest.TransportFor(r.Config)
	r.Must(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { handle(w, request, apiServer) }))
	r.T.Cleanup(server.Close)

	path := filepath.Join(r.T.TempDir(), "kubeconfig")
	r.Must(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: server.URL}},
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		CurrentContext: "proxy",
	}, path))
	return "--kubeconfig=" + path
}

// evictsA reports whether the call is the eviction of pod a.
func evictsA(request *http.Request) bool {
	return strings.HasSuffix(request.URL.Path, "/pods/a/eviction")
}

// wantResults takes the counts of evicted, blocked and failed.
func (r *rig) wantResults(counts ...float64) {
	r.T.Helper()
	var got []float64
	for _, result := range []string{"evicted", "blocked", "failed"} {
		got = append(got, r.metric("evictions_total", `result="`+result+`"`))
	}
	expect(r, "evicted, blocked and failed", got, counts)
}

func TestEvictionWhoseAnswerIsLost(t *testing.T) {
	const noCoolDown = "--eviction-system-pressure-cool-down-period=0"
	for name, lose := range map[string]func(http.ResponseWriter){
		"a timeout":        func(w http.ResponseWriter) { w.WriteHeader(http.StatusGatewayTimeout) },
		"a cut connection": func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		t.Run("counts as evicted and costs no second pod after "+name, func(t *testing.T) {
			r := newRig(t)
			a, _, _ := r.shortOfMemory()
			var silent atomic.Bool
			silent.Store(true)
			r.start(allPlugins, noCoolDown, r.through(func(w http.ResponseWriter, request *http.Request, apiServer http.Handler) {
				switch {
				case evictsA(request):
					apiServer.ServeHTTP(httptest.NewRecorder(), request)
					lose(w)
				case silent.Load() && request.URL.Path == "/api/v1/namespaces/default/pods":
					w.WriteHeader(http.StatusServiceUnavailable)
				default:
					apiServer.ServeHTTP(w, request)
				}
			}))
			r.run(3 * period)
			r.wantEvicted("a/1")
			r.wantResults(0, 0, 0)

			silent.Store(false)
			r.run(2 * period)
			r.wantEvicted("a/1")
			r.wantResults(1, 0, 0)
			r.WaitEvent(a, "EvictCreated")
		})
	}
}

func TestOnlyABudgetBlocksAndOnlyAMissingPodIsGone(t *testing.T) {
	answering := func(status int) func(*rig) []string {
		return func(r *rig) []string {
			return []string{r.through(func(w http.ResponseWriter, request *http.Request, apiServer http.Handler) {
				if evictsA(request) {
					w.WriteHeader(status)
				} else {
					apiServer.ServeHTTP(w, request)
				}
			})}
		}
	}
	for name, test := range map[string]struct {
		arrange         func(*rig) (flags []string)
		blocked, failed float64
	}{
		"a busy API server answers 429":                {answering(http.StatusTooManyRequests), 0, 1},
		"a budget that is deleted meanwhile gives 404": {answering(http.StatusNotFound), 0, 1},
		"a budget with too many evictions pending gives 403": {func(r *rig) []string {
			r.protect("a")
			budgets := r.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
			budget, err := budgets.Get(r.Ctx, "a", metav1.GetOptions{})
			r.Must(err)
			budget.Status.DisruptedPods = map[string]metav1.Time{}
			for i := range 2001 {
				budget.Status.DisruptedPods[strconv.Itoa(i)] = metav1.Now()
			}
			_, err = budgets.UpdateStatus(r.Ctx, budget, metav1.UpdateOptions{})
			r.Must(err)
			return nil
		}, 1, 0},
		"two budgets for one pod give 500": {func(r *rig) []string {
			r.protect("a")
			_, err := r.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Create(r.Ctx, &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Name: "second"},
				Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "a"}}},
			}, metav1.CreateOptions{})
			r.Must(err)
			return nil
		}, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.shortOfMemory()
			r.start(append(test.arrange(r), allPlugins)...)
			r.run(2 * period)
			r.wantEvicted("b/1")
			r.wantResults(1, test.blocked, test.failed)
		})
	}
}
