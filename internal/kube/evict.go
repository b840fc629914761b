package kube

import (
	"context"
	"encoding/json"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Evict asks to evict this very pod, and not a later one of its name. With nil
// graceSeconds the pod's own hold.
//
// It is EvictV1 without the retries, which would wait out a budget's Retry-After
// for minutes and then evict for a reason that has passed.
func Evict(ctx context.Context, client corev1client.CoreV1Interface, pod *v1.Pod, graceSeconds *int64) error {
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	options.GracePeriodSeconds = graceSeconds
	return client.RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}).
		MaxRetries(0).Do(ctx).Error()
}

// MarkDisrupted gives a pod that is about to be deleted the DisruptionTarget condition, as the Eviction API does.
// Upstream's two PatchPodStatus will not do: one would mark a later pod of the same name, and the other hides the status code.
func MarkDisrupted(ctx context.Context, client corev1client.CoreV1Interface, pod *v1.Pod, reason, message string) error {
	condition := corev1apply.PodCondition().WithType(v1.DisruptionTarget).WithStatus(v1.ConditionTrue).WithReason(reason).WithMessage(message).
		WithObservedGeneration(pod.Generation).WithLastTransitionTime(metav1.Now())
	patch, err := json.Marshal((&corev1apply.PodApplyConfiguration{}).WithUID(pod.UID).WithStatus(corev1apply.PodStatus().WithConditions(condition)))
	if err == nil {
		_, err = client.Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	return err
}
