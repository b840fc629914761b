package adoption

import (
	"context"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/convert"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

const selectors = `qos: {selectors: {reclaimed: [" tier = batch ", "katalyst.kubewharf.io/qos_level=offline", "note=it's \"cheap\\"]}}`

func TestValidatingPolicies(t *testing.T) {
	r := install(t, selectors)
	r.Eventually(func() error { return wantWarnings(r.podWarnings(objects.Pod("probe").Level("offline").Obj())) })
	r.run("slips get a warning", checkWarnings)
	r.run("only a change of level is denied", checkUpdates)

	r.release.Upgrade("{scheduler: {enabled: false, name: default-scheduler}, adoption: {mutatingPolicy: {enabled: false}}}")
	r.Eventually(func() error { return wantWarnings(r.podWarnings(objects.ReclaimedPod("p", "500", "1Gi").Obj())) })
	r.Eventually(func() error { return wantWarnings(r.podWarnings(worker("p").Obj()), "kubectl ebb convert") })
}

// templateWarnings returns the warnings about a Deployment, a Job and a CronJob of this pod.
func (r *rig) templateWarnings(meta metav1.ObjectMeta, pod *v1.Pod) (all [3]warnings) {
	r.T.Helper()
	meta.Name = "workload"
	template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
	metav1.SetMetaDataLabel(&template.ObjectMeta, "app", "a")
	_, err := r.clientWarning(&all[0]).AppsV1().Deployments(pod.Namespace).Create(r.Ctx, &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "a"}}, Template: template,
	}}, dryRun)
	r.Must(err)
	template.Spec.RestartPolicy = v1.RestartPolicyNever
	job := batchv1.JobSpec{Template: template}
	_, err = r.clientWarning(&all[1]).BatchV1().Jobs(pod.Namespace).Create(r.Ctx, &batchv1.Job{ObjectMeta: meta, Spec: job}, dryRun)
	r.Must(err)
	_, err = r.clientWarning(&all[2]).BatchV1().CronJobs(pod.Namespace).Create(r.Ctx, &batchv1.CronJob{ObjectMeta: meta, Spec: batchv1.CronJobSpec{
		Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job},
	}}, dryRun)
	r.Must(err)
	return all
}

func checkWarnings(t *testing.T, r *rig) {
	const ebb = testenv.SchedulerName
	pod, lent := func() *objects.PodBuilder { return objects.Pod("p").Scheduler(ebb) }, objects.Lent("500", "1Gi")
	onlyLimits := func(pod *v1.Pod) { pod.Spec.Containers[0].Resources.Requests = nil }

	for name, tc := range map[string]struct {
		pod  *objects.PodBuilder
		want []string
	}{
		"a correct pod":            {pod().Level(qos.Reclaimed).Container(lent), nil},
		"a correct pod with zeros": {pod().Level(qos.Reclaimed).Container(lent).Init(objects.Native("0", "0")), nil},
		"a labelled pod":           {worker("p"), nil},
		"an online level":          {objects.OnlinePod("p", "1", "1Gi").Level(qos.Dedicated), nil},
		"an empty level":           {pod().Level(""), nil},
		"a selector's level":       {pod().Annotation("tier", "batch").Container(lent), nil},
		"a selector with quotes":   {pod().Annotation("note", `it's "cheap\`).Container(lent), nil},
		"Spark's driver":           {worker("p").Label("spark-role", "driver"), nil},

		"no level":               {pod().Container(lent), []string{"set the annotation katalyst.kubewharf.io/qos_level: reclaimed_cores"}},
		"an online level, lent":  {pod().Level(qos.Shared).Container(nil).Init(lent), []string{"without their level"}},
		"no level, legacy names": {pod().Container(objects.Resources{resources.LegacyReclaimedMemory: "1Gi"}), []string{"without their level"}},
		"the default scheduler":  {objects.ReclaimedPod("p", "500", "1Gi"), []string{"set schedulerName: ebb-scheduler"}},
		"neither":                {objects.Pod("p").Container(lent), []string{"without their level", "set schedulerName"}},
		"native requests":        {pod().Level(qos.Reclaimed).Container(lent).Sidecar(objects.Native("", "1Mi")), []string{`set cpu and memory to "0"`}},
		"native limits":          {pod().Level(qos.Reclaimed).Container(objects.Native("1", "")).With(onlyLimits), []string{"with native requests"}},
		"a misspelt level":       {pod().Level("reclaimed_core").Container(lent), []string{"to reclaimed_cores, shared_cores, dedicated_cores or system_cores"}},
		"two levels":             {pod().Level(qos.Shared).Annotation("tier", "batch"), []string{"keep one of the annotations tier, katalyst.kubewharf.io/qos_level"}},
		"the level as a label":   {pod().Label(qos.LevelAnnotation, "reclaimed_cores"), []string{"under the pod's annotations"}},
		"a misspelt label":       {pod().Label(convert.Label, "True"), []string{`unless it is "true"`}},
	} {
		t.Run(name, func(t *testing.T) {
			r := r.in(t)
			r.Must(wantWarnings(r.podWarnings(tc.pod.Obj()), tc.want...))
			for _, got := range r.templateWarnings(metav1.ObjectMeta{}, tc.pod.Obj()) {
				r.Must(wantWarnings(got, tc.want...))
			}
		})
	}

	for _, got := range r.templateWarnings(metav1.ObjectMeta{Labels: map[string]string{convert.Label: "true"}}, pod().Obj()) {
		r.Must(wantWarnings(got, "to the labels of the pod template"))
	}
}

func checkUpdates(t *testing.T, r *rig) {
	level := func(value qos.Level) map[string]string { return map[string]string{qos.LevelAnnotation: string(value)} }
	batch := map[string]string{"tier": "batch"}

	for i, tc := range []struct {
		name          string
		node          string
		before, after map[string]string
		denial        string
	}{
		{"to online", "n", level(qos.Reclaimed), level(qos.Shared), "from reclaimed_cores to shared_cores"},
		{"to reclaimed", "n", nil, level(qos.Reclaimed), "from shared_cores to reclaimed_cores"},
		{"while waiting", "", level(qos.Dedicated), level(qos.System), "from dedicated_cores to system_cores"},
		{"removed", "n", level(qos.Reclaimed), nil, "from reclaimed_cores to shared_cores"},
		{"by a selector", "n", map[string]string{"tier": "web"}, batch, "from shared_cores to reclaimed_cores"},
		{"to a misspelling", "n", level(qos.Reclaimed), level("reclaimed"), "from reclaimed_cores to invalid"},
		{"a bound misspelling, to reclaimed", "n", level("reclaimed"), level(qos.Reclaimed), "from invalid to reclaimed_cores"},

		{"a misspelling mended while waiting", "", level("reclaimed"), level(qos.Reclaimed), ""},
		{"a bound misspelling removed", "n", level("reclaimed"), nil, ""},
		{"the default spelt out", "n", nil, level(qos.Shared), ""},
		{"the same level in other words", "n", batch, level("offline"), ""},
		{"another annotation", "n", level(qos.Reclaimed), map[string]string{qos.LevelAnnotation: "reclaimed_cores", "a": "b"}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := r.in(t)
			pod := r.create(objects.Pod(fmt.Sprint("p", i)).On(tc.node).With(func(pod *v1.Pod) { pod.Annotations = tc.before }).Obj())
			pods, options := r.Client.CoreV1().Pods(pod.Namespace), metav1.UpdateOptions{DryRun: dryRun.DryRun}
			// Whatever the pod holds, a kubelet's report must go through.
			pod.Status.Phase = v1.PodRunning
			_, err := pods.UpdateStatus(r.Ctx, pod, options)
			r.Must(err)

			pod.Annotations = tc.after
			for _, write := range []func(context.Context, *v1.Pod, metav1.UpdateOptions) (*v1.Pod, error){pods.Update, pods.UpdateStatus} {
				update := func() error {
					_, err := write(r.Ctx, pod, options)
					return err
				}
				if tc.denial == "" {
					r.Must(update())
				} else {
					r.Eventually(func() error { return wantRefusal(update(), tc.denial) })
				}
			}
		})
	}
}
