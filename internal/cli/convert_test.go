package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

func runConvert(stdin string, args ...string) (status int, stdout, stderr string) {
	streams, in, out, errOut := genericiooptions.NewTestIOStreams()
	in.WriteString(stdin)
	cmd := NewCommand(streams)
	cmd.SetArgs(append([]string{"convert"}, args...))
	return Run(cmd), out.String(), errOut.String()
}

func podWithLabels(labels string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {" + labels + "}}, spec: {containers: [{name: c, resources: {limits: {cpu: 1, memory: 1Gi}}}]}}\n---\n"
}

func TestConvertChangesNothingButTheRewrite(t *testing.T) {
	const input = `apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {answer: "no", mode: "0644"}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly}
spec:
  schedule: "@daily"
  startingDeadlineSeconds: 9007199254740993
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {ebb.sh/reclaimed: "true"}
        spec:
          priority: 0
          imagePullSecrets: [{name: ""}, {name: registry}]
          containers:
          - name: work
            ports: [{containerPort: 53, protocol: UDP}, {containerPort: 53}]
            resources:
              requests: {cpu: 0.5, memory: 2Gi, ephemeral-storage: 1024Mi}
`
	const want = `apiVersion: v1
data:
  answer: "no"
  mode: "0644"
kind: ConfigMap
metadata:
  name: settings
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  jobTemplate:
    spec:
      template:
        metadata:
          annotations:
            katalyst.kubewharf.io/qos_level: reclaimed_cores
          labels:
            ebb.sh/reclaimed: "true"
        spec:
          containers:
          - name: work
            ports:
            - containerPort: 53
              protocol: UDP
            - containerPort: 53
            resources:
              limits:
                cpu: "0"
                memory: "0"
                resource.katalyst.kubewharf.io/reclaimed_memory: 2Gi
                resource.katalyst.kubewharf.io/reclaimed_millicpu: "500"
              requests:
                cpu: "0"
                ephemeral-storage: 1024Mi
                memory: "0"
                resource.katalyst.kubewharf.io/reclaimed_memory: 2Gi
                resource.katalyst.kubewharf.io/reclaimed_millicpu: "500"
          imagePullSecrets:
          - name: ""
          - name: registry
          priorityClassName: ebb-reclaimed
          schedulerName: ebb-scheduler
  schedule: '@daily'
  startingDeadlineSeconds: 9007199254740993
`
	_, asJSON, _ := runConvert(input, "-f", "-", "-o", "json")
	for name, text := range map[string]string{"the input": input, "its own output": want, "its own JSON": asJSON} {
		status, stdout, stderr := runConvert(text, "-f", "-")
		if diff := cmp.Diff(want, stdout); diff != "" || status != 0 || stderr != "" {
			t.Errorf("%s: status %d with %q, and (-want +got):\n%s", name, status, stderr, diff)
		}
	}
}

func TestConvertSaysWhatItLeaves(t *testing.T) {
	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: {containers: [{name: c, resources: {requests: {cpu: 1, memory: 1}}}]}}}}"
	for _, tc := range []struct{ input, flag, note string }{
		{job, "--all=false", `(Job j): not converted: add ebb.sh/reclaimed: "true" to spec.template.metadata.labels, or pass --all`},
		{job, "--all", ""},
		{podWithLabels(`ebb.sh/reclaimed: "false"`), "--all", `its label ebb.sh/reclaimed is "false", not "true"`},
		{podWithLabels("spark-role: driver"), "--all", "evicting Spark's driver would end the job"},
		{`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: "\e[2J"}, spec: {labels: {ebb.sh/reclaimed: "true"}}}`, "--all", "(RayJob \uFFFD[2J): not converted: only"},
	} {
		status, stdout, stderr := runConvert(tc.input, "-f", "-", tc.flag)
		wantConverted := tc.note == ""
		if status != 0 || stdout == "" || strings.Contains(stdout, "reclaimed_cores") != wantConverted || !strings.Contains(stderr, tc.note) || (stderr == "") != wantConverted {
			t.Errorf("%+v: status %d with %q and:\n%s", tc, status, stderr, stdout)
		}
	}
}

func TestConvertPrintsNothingOnAnError(t *testing.T) {
	good := podWithLabels(`ebb.sh/reclaimed: "true"`)
	noMemory, misspelt := strings.Replace(good, ", memory: 1Gi", "", 1), strings.Replace(good, "limits", "limit", 1)
	for _, tc := range []struct{ input, args, want string }{
		{good + noMemory + misspelt, "-f -", "error: standard input, document 2 (Pod p): a pod on lent capacity must say how much it needs: add resources.requests.memory to container c\n" +
			`standard input, document 3 (Pod p): unknown field "spec.containers[0].resources.limit"`},
		{"# nothing", "-f -", "the input has no objects"},
		{strings.Repeat(" ", maxConvertBytes+1), "-f -", "larger than the limit of 16MiB"},
		{good, "", "name the manifests with -f FILE"},
		{good, "job.yaml", "name the manifests with -f FILE"},
		{good, "-f - -o wide", "must be yaml or json"},
		{good, "-f - --scheduler-name=A", "--scheduler-name"},
		{good, "-f - --priority-class=A", "--priority-class"},
		{good, "-f - --al", "See 'kubectl ebb convert --help'"},
	} {
		if status, stdout, stderr := runConvert(tc.input, strings.Fields(tc.args)...); status != 2 || stdout != "" || !strings.Contains(stderr, tc.want) {
			t.Errorf("%s: status %d with %q and %q, want 2 with %q", tc.args, status, stdout, stderr, tc.want)
		}
	}
}
