package adoption

import (
	"errors"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/policy/convert"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func (r *rig) classValue(name string) int32 {
	r.T.Helper()
	class, err := r.Client.SchedulingV1().PriorityClasses().Get(r.Ctx, name, metav1.GetOptions{})
	r.Must(err)
	return class.Value
}

func checkPreemptionForAPodSlot(_ *testing.T, r *rig) {
	r.AddNode("n", objects.Resources{v1.ResourcePods: "1"})
	batch := r.create(worker("batch").On("n").Obj())
	r.Scheduler("")
	online := r.create(objects.Pod("online").Obj())
	r.Eventually(func() error {
		if r.Current(batch).DeletionTimestamp == nil {
			return errors.New("the batch pod is not preempted")
		}
		return nil
	})
	r.DeletePod(batch)
	r.WaitBound(online)
}

func checkOnlyTheClassIsLeft(_ *testing.T, r *rig) {
	r.Must(same("the class", r.classValue(convert.DefaultPriorityClass), convert.DefaultPriority))
	r.Eventually(func() error {
		pod, err := r.admit(worker("w").Obj())
		return errors.Join(err, same("a labelled pod is converted", isConverted(pod), false))
	})
}
