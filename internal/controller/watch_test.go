package controller

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func TestCachedPodsHoldOnlyWhatIsRead(t *testing.T) {
	pod := objects.OnlinePod("p", "1", "1Gi").On("n").Label("app", "web").Annotation(gang.Annotation, "g").Annotation("note", "long").Obj()
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Job", Name: "train", UID: "1"}}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubelet"}}
	pod.Status = v1.PodStatus{Phase: v1.PodRunning, PodIP: "10.0.0.1"}
	want := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "p", UID: "p", Labels: pod.Labels,
			Annotations: map[string]string{gang.Annotation: "g"}, OwnerReferences: []metav1.OwnerReference{{Name: "train"}},
		},
		Status: v1.PodStatus{Phase: v1.PodRunning},
	}
	got, err := trimPod(pod)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}
