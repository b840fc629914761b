package adoption

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/convert"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// addFullNode adds a node whose CPU and memory are all requested.
func (r *rig) addFullNode(name string) (online *v1.Pod) {
	size := objects.Native("16", "64Gi")
	size[v1.ResourceEphemeralStorage] = "100Gi"
	r.AddNode(name, size)
	return r.AddPod(objects.OnlinePod(name+"-online", "16", "64Gi").On(name))
}

// wantRunsAsExample checks that a stored pod binds, and has what every reclaimed example has.
func (r *rig) wantRunsAsExample(pod *v1.Pod, request resources.Amounts) {
	r.T.Helper()
	r.WaitBound(pod)
	r.Must(same("request", resources.ReclaimedRequests(pod), request))
	r.Must(same("class", pod.Spec.PriorityClassName, convert.DefaultPriorityClass))
	r.Must(same("sign of the ephemeral-storage limit", pod.Spec.Containers[0].Resources.Limits.StorageEphemeral().Sign(), 1))
}

// sparkPod is a pod as Spark makes one from the example's settings. Spark writes
// a CPU request, and a memory request and limit, over those of the template.
func (r *rig) sparkPod(role string) *v1.Pod {
	settings := map[string]string{}
	for line := range strings.Lines(r.File(examples + "spark/spark-defaults.conf")) {
		if words := strings.Fields(line); len(words) == 2 {
			settings[words[0]] = words[1]
		}
	}
	var template v1.Pod
	r.Must(yaml.UnmarshalStrict([]byte(r.File(examples+"spark/"+settings["spark.kubernetes.executor.podTemplateFile"])), &template))
	pod := podOf(role, v1.PodTemplateSpec{Spec: template.Spec})
	pod.Labels = map[string]string{"spark-role": role, "spark-app-selector": "spark-1"}
	for key, value := range settings {
		if label, ok := strings.CutPrefix(key, "spark.kubernetes.executor.label."); ok {
			pod.Labels[label] = value
		}
	}
	container := &pod.Spec.Containers[0]
	container.Image = "spark"
	container.Resources.Requests = objects.Native(settings["spark.executor.cores"], "5120Mi").List()
	maps.Copy(container.Resources.Limits, objects.Native("", "5120Mi").List())
	return pod
}

func checkExamples(t *testing.T, r *rig) {
	r.addFullNode("lender")
	r.Lend("lender", objects.Lent("16k", "64Gi"))

	t.Run("the pod, also under a quota and a LimitRange", func(t *testing.T) {
		r := r.in(t)
		for _, namespace := range []string{r.namespace(), r.namespace(nativeQuota, defaultLimits)} {
			var pod v1.Pod
			r.Must(yaml.UnmarshalStrict([]byte(r.File(examples+"reclaimed-pod.yaml")), &pod))
			pod.Namespace = namespace
			r.Must(wantWarnings(r.podWarnings(&pod)))
			r.wantRunsAsExample(r.create(&pod), resources.Amounts{MilliCPU: 2000, Memory: 1 << 30})
		}
	})

	t.Run("the Job", func(t *testing.T) {
		r := r.in(t)
		job := &batchv1.Job{}
		r.Must(yaml.UnmarshalStrict([]byte(r.File(examples+"reclaimed-job.yaml")), job))
		var w warnings
		job, err := r.clientWarning(&w).BatchV1().Jobs(metav1.NamespaceDefault).Create(r.Ctx, job, dryRun)
		r.Must(err)
		r.Must(wantWarnings(w))
		pod := r.create(podOf("report-1", job.Spec.Template))
		r.wantRunsAsExample(pod, resources.Amounts{MilliCPU: 500, Memory: 1 << 30})

		r.Must(r.Client.CoreV1().Pods(pod.Namespace).EvictV1(r.Ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
		rule := job.Spec.PodFailurePolicy.Rules[0]
		_, condition := podutil.GetPodCondition(&r.Current(pod).Status, rule.OnPodConditions[0].Type)
		if rule.Action != batchv1.PodFailurePolicyActionIgnore || condition == nil || condition.Status != rule.OnPodConditions[0].Status {
			t.Errorf("the rule %+v does not ignore an evicted pod, whose condition is %v", rule, condition)
		}
	})

	t.Run("Spark's executor is converted, and its driver is not", func(t *testing.T) {
		r := r.in(t)
		r.wantRunsAsExample(r.create(r.sparkPod("executor")), resources.Amounts{MilliCPU: 2000, Memory: 5 << 30})

		driver := r.sparkPod("driver") // With the label, as from an operator that labels both.
		got := r.mustAdmit(driver)
		delete(driver.Labels, convert.Label)
		delete(got.Labels, convert.Label)
		r.Must(same("driver", got, r.mustAdmit(driver)))
	})

	t.Run("the quota refuses the pod that would exceed it", func(t *testing.T) {
		r := r.in(t)
		namespace := r.namespace(r.File(examples + "reclaimed-quota.yaml"))
		pod := func(name, cpu, memory, disk string) *v1.Pod {
			asked := objects.Native(cpu, memory)
			asked[v1.ResourceEphemeralStorage] = disk
			return labelled(name).Container(asked).With(inNamespace(namespace)).Obj()
		}
		wantExceeded := func(pod *v1.Pod, request string) {
			r.Eventually(func() error {
				_, err := r.admit(pod)
				return wantRefusal(err, "requested: "+request)
			})
		}
		wantExceeded(pod("large", "1", "33Gi", "1Gi"), fmt.Sprint("requests.", resources.ReclaimedMemory, "=33Gi"))
		wantExceeded(pod("disk", "1", "1Gi", "101Gi"), "limits.ephemeral-storage=101Gi")
		legacy := objects.Pod("legacy").Container(objects.Resources{resources.LegacyReclaimedMilliCPU: "1"}).With(inNamespace(namespace)).Obj()
		wantExceeded(legacy, fmt.Sprint("requests.", resources.LegacyReclaimedMilliCPU, "=1"))

		r.create(pod("first", "4", "1Gi", "1Gi"))
		r.create(pod("second", "3500m", "1Gi", "1Gi"))
		wantExceeded(pod("third", "501m", "1Gi", "1Gi"), fmt.Sprint("requests.", resources.ReclaimedMilliCPU, "=501"))
		r.create(pod("third", "500m", "1Gi", "1Gi"))
	})
}
