package agent

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/fakenode"
)

// serveConfigz plays the kubelet's port, and returns the flag for it. The answer is a status code or a page.
func (r *rig) serveConfigz(answer *atomic.Pointer[string]) (flag string, calls *atomic.Int64) {
	calls = new(atomic.Int64)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		calls.Add(1)
		if code, err := strconv.Atoi(*answer.Load()); err == nil {
			w.WriteHeader(code)
		} else if request.URL.Path == "/configz" && request.Header.Get("Authorization") == "Bearer "+r.Config.BearerToken {
			fmt.Fprint(w, *answer.Load())
		}
	}))
	r.T.Cleanup(server.Close)
	r.patchNode(fmt.Sprintf(`{"status": {"daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, server.Listener.Addr().(*net.TCPAddr).Port), "status")
	return "--kubelet-host=127.0.0.1", calls
}

func TestKubeletSettings(t *testing.T) {
	r := newRigOn(t, fakenode.Machine{NUMANodes: 2})
	r.serveKubelet(&fakenode.PodResources{Allocatable: &podresourcesv1.AllocatableResourcesResponse{CpuIds: cpuIDs(1, 15)}})
	var answer atomic.Pointer[string]
	answer.Store(new("403"))
	flag, calls := r.serveConfigz(&answer)
	want := func(when string, policy nodev1alpha1.TopologyPolicy, warned bool) {
		t.Helper()
		r.run(time.Minute)
		expect(r, "policy "+when, r.report().Status.TopologyPolicy, policy)
		expect(r, "warning "+when, strings.Contains(r.report().Annotations[report.WarningsAnnotation], string(report.KubeletConfigUnread)), warned)
	}

	r.start(flag)
	want("with nothing to go by", report.UnknownPolicy, true)
	expect(r, "calls to a kubelet that refuses", calls.Load(), 2)
	r.Must(r.sim.Break(fakenode.KubeletConfig, "kind: KubeletConfiguration"))
	want("with a file that leaves it to flags and drop-in files", report.UnknownPolicy, true)
	r.Must(r.sim.Break(fakenode.KubeletConfig, "topologyManagerPolicy: restricted"))
	want("from the file", nodev1alpha1.TopologyPolicyRestrictedContainerLevel, true)
	r.Must(r.sim.Break(fakenode.KubeletConfig, "topologyManagerPolicy: ["))
	want("while the file is damaged", nodev1alpha1.TopologyPolicyRestrictedContainerLevel, true)

	r.Must(r.sim.Break(fakenode.KubeletConfig, "topologyManagerPolicy: none"))
	answer.Store(new(`{"kubeletconfig": {"topologyManagerPolicy": "single-numa-node", "topologyManagerScope": "pod"}}`))
	want("from the kubelet", nodev1alpha1.TopologyPolicySingleNUMANodePodLevel, false)
	for _, bad := range []string{"{}", "<html>", "500"} {
		answer.Store(&bad)
		want("after the answer "+bad, nodev1alpha1.TopologyPolicySingleNUMANodePodLevel, true)
	}

	r.stopAgent()
	r.start(flag)
	want("after a restart, with a file that says none", nodev1alpha1.TopologyPolicySingleNUMANodePodLevel, true)
}
