package cli

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

// kubectlGet returns what `kubectl get -A -o yaml` prints for these kinds.
func (u *user) kubectlGet(kinds ...snapshot.Kind) string {
	all := unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for _, kind := range kinds {
		list, err := u.Dynamic.Resource(kind.GroupVersionResource).List(u.Ctx, metav1.ListOptions{})
		u.Must(err)
		all.Items = append(all.Items, list.Items...)
	}
	data, err := yaml.Marshal(&all)
	u.Must(err)
	return string(data)
}

func TestASnapshotStandsInForTheCluster(t *testing.T) {
	u := newUser(testenv.New(t))
	u.addThreeRefusals()
	u.write("job.yaml", workloadOf("Job", "j", "parallelism: 20", "4", "", ""))
	u.write("saved.yaml", u.want("snapshot", 0).stdout)
	u.write("saved.json", u.want("snapshot -o json", 0).stdout)
	u.write("kubectl.yaml", u.kubectlGet(snapshot.Scheduling...))

	live := u.kubeconfig
	for line, code := range map[string]int{"explain train --config config.yaml": 0, "top": 0, "simulate -f job.yaml --config config.yaml": 1} {
		u.kubeconfig = live
		want := u.want(line, code).stdout
		u.kubeconfig = "absent"
		for _, file := range []string{"saved.yaml", "saved.json", "kubectl.yaml --snapshot-time " + time.Now().Format(time.RFC3339)} {
			if diff := cmp.Diff(want, u.want(line+" --snapshot "+file, code).stdout); diff != "" {
				t.Errorf("%s on %s (-cluster +snapshot):\n%s", line, file, diff)
			}
		}
	}
	u.want("top --snapshot kubectl.yaml", 0, "does not say when it was taken")

	u.write("pack.yaml", config+"  - name: QoSAwareNodeResourcesFit\n    args: {scoringStrategy: {type: MostAllocated}}\n")
	u.write("job.yaml", workloadOf("Job", "j", "parallelism: 3", "4", "", ""))
	u.want("simulate -f job.yaml --snapshot saved.yaml --config config.yaml --compare pack.yaml", 0, "3 of 3 pods fit", "With the other config, 3 of 3 pods fit", "default/j 3 3 3 1 2")
}

func TestASnapshotIsJudgedAsOfItsOwnTime(t *testing.T) {
	u := newUser(testenv.New(t))
	u.AddNode("n", objects.Native("16", "64Gi"))
	lastYear := time.Now().AddDate(-1, 0, 0).UTC().Format(time.RFC3339)
	cnr := objects.CNR("n", objects.Lent("4k", "8Gi"))
	cnr.Annotations = map[string]string{report.HeartbeatAnnotation: lastYear}
	u.Must(u.PutCNR(u.Ctx, cnr))
	u.AddPod(objects.ReclaimedPod("p", "1k", "1Gi"))
	u.want("explain p --config config.yaml", 0, "stale CustomNodeResource", "n last heartbeat "+lastYear)

	u.stdin = regexp.MustCompile(`taken: .*`).ReplaceAllString(u.want("snapshot", 0).stdout, `taken: "`+lastYear+`"`)
	u.want("explain p --config config.yaml --snapshot -", 0, "fits on 1 node")
}

func TestASnapshotHoldsNoSecrets(t *testing.T) {
	u := newUser(testenv.New(t))
	const secret = "hunter2"
	leak := func(spec *v1.PodSpec) {
		c := &spec.Containers[0]
		c.Command, c.Args, c.Env = []string{secret}, []string{secret}, []v1.EnvVar{{Name: "PASSWORD", Value: secret}}
		c.LivenessProbe = &v1.Probe{ProbeHandler: v1.ProbeHandler{Exec: &v1.ExecAction{Command: []string{secret}}}}
		spec.InitContainers = []v1.Container{{Name: "init", Image: "app", Args: []string{secret}}}
		spec.Volumes = []v1.Volume{{Name: "v", VolumeSource: v1.VolumeSource{CSI: &v1.CSIVolumeSource{Driver: "d", VolumeAttributes: map[string]string{"key": secret}}}}}
		spec.Volumes = append(spec.Volumes, v1.Volume{Name: "w", VolumeSource: v1.VolumeSource{Ephemeral: &v1.EphemeralVolumeSource{VolumeClaimTemplate: &v1.PersistentVolumeClaimTemplate{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"key": secret}},
			Spec: v1.PersistentVolumeClaimSpec{
				AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce},
				Resources:   v1.VolumeResourceRequirements{Requests: objects.Resources{v1.ResourceStorage: "1Gi"}.List()},
			},
		}}}})
	}
	u.AddPod(objects.OnlinePod("p", "1", "").Annotation(v1.LastAppliedConfigAnnotation, secret).Annotation("tier", "batch").With(func(p *v1.Pod) {
		leak(&p.Spec)
		p.Status.ContainerStatuses = []v1.ContainerStatus{{Name: "c0", State: v1.ContainerState{Terminated: &v1.ContainerStateTerminated{Message: secret}}}}
	}))
	u.Must(u.Apply(u.Ctx, strings.Replace(workloadOf("ReplicaSet", "rs", "", "1", "", ""), "image: app", "image: app, args: ["+secret+"]", 1)))
	u.Must(u.Apply(u.Ctx, "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: sc}, provisioner: p, parameters: {key: "+secret+"}}"))

	if n := strings.Count(u.kubectlGet(snapshot.Scheduling...), secret); n < 10 {
		t.Fatalf("the cluster has the secret in %d places, want 10", n)
	}
	saved := u.want("snapshot --pod-annotation-qos-level-reclaimed-selector=tier=batch", 0).stdout
	if strings.Contains(saved, secret) || !strings.Contains(saved, "tier: batch") {
		t.Errorf("want the selector's annotation and no secret in:\n%s", saved)
	}
}

func TestASnapshotHoldsNoExtendersCredentials(t *testing.T) {
	u := newUser(testenv.New(t))
	const password, key = "hunter2", "c2VjcmV0"
	configMaps := u.Client.CoreV1().ConfigMaps("ebb-system")
	created, err := configMaps.Create(u.Ctx, &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "ebb-scheduler"}, Data: map[string]string{
		"config.yaml": config + "extenders: [{urlPrefix: 'https://user:" + password + "@extender.invalid', filterVerb: filter, tlsConfig: {keyData: " + key + "}}]",
		"notes.txt":   password,
	}}, metav1.CreateOptions{})
	u.Must(err)
	defer func() { u.Must(configMaps.Delete(u.Ctx, created.Name, metav1.DeleteOptions{})) }()
	u.AddNode("n", objects.Native("4", "8Gi"))
	u.AddPod(objects.Pod("p"))

	u.stdin = u.want("snapshot", 0).stdout
	if strings.Contains(u.stdin, password) || strings.Contains(u.stdin, key) {
		t.Errorf("want neither the password nor the key in:\n%s", u.stdin)
	}
	u.want("explain p --snapshot -", 0, "fits on 1 node", "extenders were not asked")
}

func TestASnapshotWrittenByHand(t *testing.T) {
	u := newUser(testenv.New(t))
	u.kubeconfig = "absent"
	u.stdin = podGroup("g", 1) + `---
{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {scheduling.x-k8s.io/pod-group: g}}, spec: {schedulerName: ebb-scheduler, containers: [{name: c}]}}
`
	u.want("explain p --config config.yaml --snapshot -", 2, "it holds no Node")
	u.stdin += "---\n{apiVersion: v1, kind: Node, metadata: {name: a}, status: {allocatable: {cpu: 1, memory: 1Gi, pods: 1}}}"
	u.want("explain p --config config.yaml --snapshot -", 0, "fits on 1 node", "Its gang default/g needs 1 member")
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	u := newUser(testenv.New(t))
	const nasty = "x\x1b[2J\u009b\u202e\r\nforged"
	u.AddNode("n", objects.Native("16", "64Gi"))
	u.Lend("n", objects.Lent("4k", "8Gi"), objects.Taint(nasty, v1.TaintEffectNoSchedule, ""))
	u.AddPod(objects.Pod("p"))
	quoted, err := json.Marshal(nasty)
	u.Must(err)
	u.write("bad.json", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %s}, %[1]s: 1}`, quoted))

	for _, line := range []string{
		"top", "top -o json", "top -o yaml", "snapshot", "snapshot -o json", "simulate --config config.yaml -f bad.json",
		"explain p --config config.yaml", "explain p --config config.yaml -o json", "explain p --config config.yaml -o yaml",
	} {
		r := u.run(strings.Fields(line)...)
		text := r.stdout + r.stderr
		if !strings.Contains(text, "forged") || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) || strings.Contains(r.stdout, "\nforged") {
			t.Errorf("kubectl ebb %s printed %q", line, text)
		}
	}
}

func TestMissingPermissionIsNamed(t *testing.T) {
	u := newUser(testenv.New(t))
	u.want("top --as nobody", 2, `grant "list", in all namespaces, on nodes, customnoderesources.node.katalyst.kubewharf.io, pods`, "reader-rbac.yaml")
	u.want("explain p --as nobody", 2, `grant "get" on the ConfigMap ebb-system/ebb-scheduler, or give --config FILE`)
	u.want("explain p", 2, "found no ConfigMap of ebb's chart", "--config FILE")
}
