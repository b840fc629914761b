package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

func TestAnyReleaseNameGivesValidObjects(t *testing.T) {
	e := testenv.New(t)
	// The chart cuts this name right after its last dot.
	manifests, err := chart.RenderAs(t, "1."+strings.Repeat("a", 41)+".long", chart.Path,
		allMonitoring+"\n---\nserviceMonitor: {labels: {app.kubernetes.io/name: mine}}")
	e.Must(err)
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var object metav1.PartialObjectMetadata
		text, err := yaml.YAMLToJSONStrict([]byte(document))
		e.Must(err)
		e.Must(yaml.Unmarshal(text, &object))
		faults := validation.IsDNS1123Subdomain(object.Name)
		if object.Kind == "Service" {
			if faults = validation.IsDNS1035Label(object.Name); !strings.Contains(manifests, `job="`+object.Name+`"`) {
				t.Errorf("no alert names the job %s", object.Name)
			}
		}
		if len(faults) > 0 {
			t.Errorf("%s %s: %s", object.Kind, object.Name, faults)
		}
	}
}

func TestPoliciesFollowAVendorsVersion(t *testing.T) {
	// Helm accepts these, though neither is valid SemVer.
	manifests, err := chart.Render(t, "", "--kube-version=v1.30.2-gke.0100")
	if err != nil || !strings.Contains(manifests, "name: ebb-level") {
		t.Errorf("1.30 gives %v, or no policy", err)
	}
	_, err = chart.Render(t, "protectionPolicy: {enabled: true}", "--kube-version=v1.29+")
	if err == nil || !strings.Contains(err.Error(), "needs Kubernetes 1.30") {
		t.Errorf("1.29 gives %v, want the policy refused", err)
	}
}

func TestAsASubchart(t *testing.T) {
	e := testenv.New(t)
	root, err := cluster.Root()
	e.Must(err)
	parent := t.TempDir()
	e.Must(os.CopyFS(filepath.Join(parent, "charts", "ebb"), os.DirFS(filepath.Join(root, chart.Path))))
	e.Must(os.WriteFile(filepath.Join(parent, "Chart.yaml"),
		[]byte(`{apiVersion: v2, name: parent, version: 1.0.0, dependencies: [{name: ebb, version: ">=0.0.0-0", condition: ebb.enabled}]}`), 0o644))
	manifests, err := chart.RenderAs(t, "platform", parent, "{global: {a: b}, ebb: {enabled: true}}")
	if err != nil || !strings.Contains(manifests, "name: platform-ebb-scheduler") {
		t.Errorf("got %v, or no scheduler", err)
	}
}

func TestEnhancementDefaultsStayText(t *testing.T) {
	e := testenv.New(t)
	want := qos.Enhancement{"list": "a,b", "pairs": "a=1,b=2", "variable": "$(NODE_NAME) $$"}
	values, err := yaml.Marshal(want)
	e.Must(err)
	manifest, err := chart.Render(t, "qos:\n enhancementDefaults:\n  "+strings.ReplaceAll(string(values), "\n", "\n  "), "--show-only=templates/agent/daemonset.yaml")
	e.Must(err)
	var agent appsv1.DaemonSet
	e.Must(yaml.Unmarshal([]byte(manifest), &agent))

	var flags qos.Flags
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddTo(set)
	for _, arg := range agent.Spec.Template.Spec.Containers[0].Args {
		if strings.HasPrefix(arg, "--qos") {
			e.Must(set.Parse([]string{expansion.Expand(arg, expansion.MappingFuncFor(map[string]string{"NODE_NAME": "n"}))}))
		}
	}
	classifier, err := flags.Classifier(klog.Background())
	e.Must(err)
	got, err := classifier.Enhancement(objects.Pod("p").Obj(), qos.MemoryEnhancement)
	e.Must(err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
