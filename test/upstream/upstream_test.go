// Package upstream fails when Kubernetes has changed something that ebb wraps or repeats,
// and that the compiler cannot check. Each failure says what to read again.
package upstream

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"go/parser"
	"go/printer"
	"go/token"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	schedulerqueue "k8s.io/kubernetes/pkg/scheduler/backend/queue"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

var update = flag.Bool("update", false, "record upstream as it is now, after reading what the failures name")

// wantRecorded compares lines with those in testdata.
func wantRecorded(t *testing.T, name string, lines []string, reread string) {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	recorded, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(string(recorded)), "\n"), lines); diff != "" {
		t.Errorf("upstream has changed (-recorded +now):\n%s\nRead again: %s.\nThen run `go test ./test/upstream -update`.", diff, reread)
	}
}

// membersOf lists an interface's methods, or a struct's exported fields.
func membersOf[T any]() (members []string) {
	typ := reflect.TypeFor[T]()
	if typ.Kind() == reflect.Interface {
		for method := range typ.Methods() {
			members = append(members, method.Name+strings.TrimPrefix(method.Type.String(), "func"))
		}
		return members
	}
	for field := range typ.Fields() {
		if field.IsExported() {
			members = append(members, field.Name+" "+field.Type.String())
		}
	}
	return members
}

func TestWrappedTypes(t *testing.T) {
	for _, wrapped := range []struct {
		name    string
		members []string
		reread  string
	}{
		{"cache", membersOf[schedulercache.Cache](), "internal/scheduler/hooks/cache.go, which must override every method that changes a NodeInfo"},
		{"queue", membersOf[schedulerqueue.SchedulingQueue](), "nominations.go in internal/scheduler/hooks, which must override every method that changes a nomination, and podadd.go"},
		{"framework", membersOf[framework.Framework](), "internal/scheduler/hooks/inflight.go, internal/scheduler/fastpath/cycle.go, and internal/cli/whatif, which calls the extension points itself"},
		{"scheduler", membersOf[scheduler.Scheduler](), "internal/scheduler/hooks/hooks.go, which replaces some of these fields"},
		{"pod-client", membersOf[corev1client.PodInterface](), "internal/scheduler/hooks/bind.go, which must cover every way to bind a pod"},
		{"recorder", membersOf[events.EventRecorderLogger](), "internal/scheduler/hooks/events.go"},
		{"authorizer", membersOf[authorizer.Authorizer](), "internal/scheduler/hooks/readiness.go"},
		{"informer", membersOf[cache.SharedIndexInformer](), "internal/scheduler/state/shared.go, which must have every method that an informer factory calls"},
	} {
		t.Run(wrapped.name, func(t *testing.T) { wantRecorded(t, wrapped.name, wrapped.members, wrapped.reread) })
	}
}

func TestPodFields(t *testing.T) {
	const reread = "internal/scheduler/fastpath/class.go, whose keys must hold every field that a cached plugin reads, and needsOtherPods in internal/scheduler/hooks"
	wantRecorded(t, "pod-spec", membersOf[v1.PodSpec](), reread)
	wantRecorded(t, "container", membersOf[v1.Container](), reread)
}

func TestPlugins(t *testing.T) {
	config, err := latest.Default()
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, plugin := range config.Profiles[0].Plugins.MultiPoint.Enabled {
		lines = append(lines, fmt.Sprintf("default %s, weight %d", plugin.Name, plugin.Weight))
	}
	for _, name := range slices.Sorted(maps.Keys(plugins.NewInTreeRegistry())) {
		lines = append(lines, "in tree "+name)
	}
	wantRecorded(t, "plugins", lines, "internal/scheduler/fastpath/plugins.go, internal/scheduler/config/migrate_plugins.go, and podAddListeners in internal/scheduler/hooks")
}

func TestRepeatedCode(t *testing.T) {
	const inTree = "pkg/scheduler/framework/plugins/"
	for _, repeated := range []struct {
		name   string
		files  []string
		reread string
	}{
		{"cycle", []string{"pkg/scheduler/schedule_one.go", "pkg/scheduler/framework/runtime/framework.go", "pkg/scheduler/backend/cache/cache.go", "pkg/scheduler/backend/queue/nominator.go"},
			"these files, beside the invariants in internal/scheduler/fastpath/doc.go"},
		{"fit", []string{inTree + "noderesources/fit.go"},
			"this file, beside internal/scheduler/fastpath/fit.go and watchNodes in pkg/plugins/fit"},
		{"normalize", []string{inTree + "helper/normalize_score.go", inTree + "tainttoleration/taint_toleration.go", inTree + "nodeaffinity/node_affinity.go"},
			"these files, beside internal/scheduler/fastpath/rank.go"},
		{"spread", []string{inTree + "podtopologyspread/scoring.go", inTree + "podtopologyspread/common.go", inTree + "podtopologyspread/plugin.go"},
			"these files, beside internal/scheduler/fastpath/spread.go"},
		{"cached-plugins", []string{
			inTree + "imagelocality/image_locality.go", inTree + "nodename/node_name.go", inTree + "nodeports/node_ports.go", inTree + "nodeunschedulable/node_unschedulable.go",
			inTree + "noderesources/balanced_allocation.go", inTree + "noderesources/resource_allocation.go",
		}, "what these plugins read, beside internal/scheduler/fastpath/class.go"},
		{"setup", []string{"cmd/kube-scheduler/app/server.go"}, "Setup and Run in this file, beside pkg/scheduler/setup.go and internal/scheduler/hooks/hooks.go"},
		{"eviction", []string{"pkg/registry/core/pod/storage/eviction.go"}, "checkAndDecrement in this file, beside internal/policy/pdb and pkg/plugins/preemption/budgets.go"},
		{"quota", []string{"pkg/quota/v1/evaluator/core/pods.go"}, "PodUsageFunc in this file. It must not count status.resources, where the kubelet shows the limits that internal/agent/isolation writes"},
	} {
		t.Run(repeated.name, func(t *testing.T) {
			var lines []string
			for _, file := range repeated.files {
				lines = append(lines, file+" "+digestOf(t, file))
			}
			wantRecorded(t, "code-"+repeated.name, lines, repeated.reread)
		})
	}
}

var kubernetesDir = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "k8s.io/kubernetes").Output()
})

// digestOf leaves out comments and layout.
func digestOf(t *testing.T, file string) string {
	dir, err := kubernetesDir()
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := parser.ParseFile(token.NewFileSet(), filepath.Join(strings.TrimSpace(string(dir)), file), nil, parser.SkipObjectResolution)
	if err != nil {
		return "is gone"
	}
	digest := sha256.New()
	if err := printer.Fprint(digest, token.NewFileSet(), parsed); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%.8x", digest.Sum(nil))
}

// A status carries only reasons, so usage.ResourceCheck must know upstream's to the letter.
func TestInsufficientReasons(t *testing.T) {
	pod := objects.Pod("p").Container(objects.Resources{"cpu": "1", "memory": "1", "ephemeral-storage": "1", "example.com/device": "1"}).Obj()
	empty := framework.NewNodeInfo()
	empty.SetNode(&v1.Node{})
	insufficient := noderesources.Fits(pod, empty, nil, noderesources.ResourceRequestsOptions{})
	if len(insufficient) != 5 {
		t.Fatalf("an empty node lacks %v, want the four resources and a pod slot", insufficient)
	}
	for _, r := range insufficient {
		if got := resources.InsufficientReason(r.ResourceName); got != r.Reason {
			t.Errorf("upstream words a lack of %s as %q, and resources.InsufficientReason as %q", r.ResourceName, r.Reason, got)
		}
	}
}
