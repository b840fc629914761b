// Package evict calls the Eviction API.
package evict

import (
	"context"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Once asks to evict this very pod, and not a later one of its name. With nil
// graceSeconds the pod's own hold.
//
// It is EvictV1 without the retries, which would wait out a budget's Retry-After
// for minutes and then evict for a reason that has passed.
func Once(ctx context.Context, client corev1client.CoreV1Interface, pod *v1.Pod, graceSeconds *int64) error {
	options := metav1.NewPreconditionDeleteOptions(string(pod.UID))
	options.GracePeriodSeconds = graceSeconds
	return client.RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		Body(&policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: options}).
		MaxRetries(0).Do(ctx).Error()
}
