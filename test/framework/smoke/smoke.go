// Package smoke checks that a running scheduler does ebb's main jobs, however it
// was built, installed or authorized. Each check keeps to a node of its own.
package smoke

import (
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/ebb-scheduler/ebb/test/framework/objects"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

// All runs every check.
func All(e *testenv.Env) {
	e.T.Helper()
	BindsReclaimedPod(e)
	bindsPodWithClaim(e)
	preemptsUnderBudget(e)
}

// addNode adds a node of 4 CPUs under a fresh name, which the check gives its other objects too.
func addNode(e *testenv.Env, prefix string) string {
	return e.AddNode(prefix+"-"+rand.String(6), objects.Native("4", "16Gi")).Name
}

// BindsReclaimedPod checks that a batch pod waits until a full node lends enough, and then binds.
func BindsReclaimedPod(e *testenv.Env) {
	e.T.Helper()
	name := addNode(e, "lender")
	e.AddPod(objects.OnlinePod(name+"-online", "4", "16Gi").On(name))
	e.Lend(name, objects.Lent("1000", "4Gi"))
	batch := e.AddPod(objects.ReclaimedPod(name, "2000", "1Gi").OnlyOn(name))
	e.WaitRejected(batch, "Insufficient", "reclaimed_millicpu")
	e.Lend(name, objects.Lent("2000", "4Gi"))
	e.WaitBound(batch)
	e.WaitEvent(batch, "Scheduled", name)
}

// bindsPodWithClaim checks that the scheduler picks a volume for a claim that waits
// for its first pod, and binds the pod once the claim is bound.
func bindsPodWithClaim(e *testenv.Env) {
	e.T.Helper()
	name := addNode(e, "storage")
	e.Must(e.Apply(e.Ctx, fmt.Sprintf(`
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: %[1]s}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: %[1]s}
spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %[1]s}
spec: {storageClassName: %[1]s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}`, name)))

	// No volume controller runs, so this plays its part.
	volumes, claims := e.Client.CoreV1().PersistentVolumes(), e.Client.CoreV1().PersistentVolumeClaims(metav1.NamespaceDefault)
	volume, err := volumes.Get(e.Ctx, name, metav1.GetOptions{})
	e.Must(err)
	volume.Status.Phase = v1.VolumeAvailable
	_, err = volumes.UpdateStatus(e.Ctx, volume, metav1.UpdateOptions{})
	e.Must(err)

	pod := e.AddPod(objects.OnlinePod(name, "1", "1Gi").OnlyOn(name).With(func(p *v1.Pod) {
		claim := &v1.PersistentVolumeClaimVolumeSource{ClaimName: name}
		p.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: claim}}}
	}))
	e.Eventually(func() error {
		if volume, err = volumes.Get(e.Ctx, name, metav1.GetOptions{}); err == nil && volume.Spec.ClaimRef == nil {
			return fmt.Errorf("the volume is not claimed, and the pod waits with %q", testenv.Unschedulable(e.Current(pod)))
		}
		return err
	})
	claim, err := claims.Get(e.Ctx, name, metav1.GetOptions{})
	e.Must(err)
	claim.Spec.VolumeName = name
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "pv.kubernetes.io/bind-completed", "yes")
	_, err = claims.Update(e.Ctx, claim, metav1.UpdateOptions{})
	e.Must(err)
	e.WaitBound(pod)
}

// preemptsUnderBudget checks that a pod waits while its victim's budget has no room.
// Once it has, that victim goes through the Eviction API, and one with no budget is deleted.
func preemptsUnderBudget(e *testenv.Env) {
	e.T.Helper()
	name := addNode(e, "full")
	running := func(p *v1.Pod) {
		p.Status = v1.PodStatus{Phase: v1.PodRunning, Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}}
	}
	victims := []*v1.Pod{
		e.AddPod(objects.OnlinePod(name+"-guarded", "2", "1Gi").Label("app", name).On(name).With(running)),
		e.AddPod(objects.OnlinePod(name+"-bare", "2", "1Gi").On(name).With(running)),
	}
	budgets := e.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
	budget, err := budgets.Create(e.Ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: victims[0].Labels},
			MaxUnavailable: new(intstr.FromInt32(1)),
		},
	}, metav1.CreateOptions{})
	e.Must(err)

	// The scheduler's caches fill independently. Once it refuses a pod of the
	// victims' priority, which cannot preempt, it has had a round trip to see the budget.
	e.WaitRejected(e.AddPod(objects.OnlinePod(name+"-peer", "5", "1Gi").OnlyOn(name)), "Insufficient cpu")
	urgent := e.AddPod(objects.OnlinePod(name, "4", "1Gi").Priority(100).OnlyOn(name))
	e.WaitRejected(urgent, "victims are protected by a PodDisruptionBudget")

	budget.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: budget.Generation, DisruptionsAllowed: 1, CurrentHealthy: 1, ExpectedPods: 1}
	_, err = budgets.UpdateStatus(e.Ctx, budget, metav1.UpdateOptions{})
	e.Must(err)
	e.Eventually(func() error {
		for _, victim := range victims {
			if e.Current(victim).DeletionTimestamp == nil {
				return fmt.Errorf("%s is not terminating", victim.Name)
			}
		}
		if e.Current(urgent).Annotations["godel.bytedance.com/nominated-node"] == "" {
			return errors.New("the preemptor has no nominated-node annotation")
		}
		return nil
	})
	budget, err = budgets.Get(e.Ctx, name, metav1.GetOptions{})
	e.Must(err)
	if _, evicted := budget.Status.DisruptedPods[victims[0].Name]; !evicted {
		e.T.Errorf("the budget lists %v as disrupted, want %s: it did not go through the Eviction API", budget.Status.DisruptedPods, victims[0].Name)
	}
	for _, victim := range victims {
		e.DeletePod(victim)
	}
	e.WaitBound(urgent)
}
