package preemption

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/ebb-scheduler/ebb/internal/evict"
	"github.com/ebb-scheduler/ebb/internal/preempt/tracker"
)

// evict makes one victim go and ends its departure. After an error the victim
// stays, and the departure is the caller's to end.
func (e *executor) evict(victim eviction) error {
	preemptor := victim.preemptor
	if e.rejectInMemory(victim.UID) {
		victim.departure.Rejected()
		e.reportPreempted(preemptor, victim.Victim)
		return nil
	}

	pod := victim.Pod.Pod
	var err error
	if victim.ViaEviction() {
		victim.departure.Sending()
		err = evict.Once(e.ctx, e.handle.ClientSet().CoreV1(), pod, nil)
	} else {
		err = e.delete(victim)
	}

	switch code := statusCode(err); {
	case err == nil:
	case code == http.StatusTooManyRequests || !e.isGone(pod):
		return err
	case code >= http.StatusBadRequest && code < http.StatusInternalServerError:
		victim.departure.Vanished()
		return nil
	}
	// The call succeeded, or only its answer was lost.
	victim.departure.Deleted()
	e.reportPreempted(preemptor, victim.Victim)
	return nil
}

// delete removes a victim that the Eviction API is not asked about.
func (e *executor) delete(victim eviction) error {
	pod := victim.Pod.Pod
	if err := e.drawBudgets(victim.Victim); err != nil {
		return err
	}
	if err := e.markDisrupted(pod, victim.preemptor); err != nil {
		return err
	}
	victim.departure.Sending()
	return e.handle.ClientSet().CoreV1().Pods(pod.Namespace).Delete(e.ctx, pod.Name, *metav1.NewPreconditionDeleteOptions(string(pod.UID)))
}

// rejectInMemory sends a pod that is not bound yet back to the queue.
func (e *executor) rejectInMemory(uid types.UID) bool {
	if waiting := e.handle.GetWaitingPod(uid); waiting != nil {
		return waiting.Preempt(Name, "preempted")
	}
	binding := e.handle.GetPodInPreBind(uid)
	return binding != nil && binding.CancelPod("preempted by "+Name)
}

// markDisrupted gives a victim the condition that upstream's have. A UID
// cannot change, so the patch fails on another pod of the same name.
func (e *executor) markDisrupted(pod, preemptor *v1.Pod) error {
	condition := corev1apply.PodCondition().
		WithType(v1.DisruptionTarget).WithStatus(v1.ConditionTrue).WithReason(v1.PodReasonPreemptionByScheduler).
		WithMessage(preemptor.Spec.SchedulerName + ": preempting to accommodate a higher priority pod").
		WithObservedGeneration(podutil.CalculatePodConditionObservedGeneration(&pod.Status, pod.Generation, v1.DisruptionTarget)).
		WithLastTransitionTime(metav1.NewTime(e.clock.Now()))
	patch, err := json.Marshal((&corev1apply.PodApplyConfiguration{}).WithUID(pod.UID).WithStatus(corev1apply.PodStatus().WithConditions(condition)))
	if err != nil {
		return fmt.Errorf("encode the DisruptionTarget condition: %w", err)
	}
	_, err = e.handle.ClientSet().CoreV1().Pods(pod.Namespace).Patch(e.ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

// isGone asks whether a pod is deleted, terminating or replaced. A call that
// failed may have taken effect, so the pod stays charged until there is an answer.
func (e *executor) isGone(pod *v1.Pod) (gone bool) {
	// Silence for that long counts as "no": any charge would have closed by then.
	_ = wait.PollUntilContextTimeout(e.ctx, time.Second, tracker.SettleTime, true, func(ctx context.Context) (answered bool, _ error) {
		stored, err := e.handle.ClientSet().CoreV1().Pods(pod.Namespace).Get(ctx, pod.Name, metav1.GetOptions{})
		gone = apierrors.IsNotFound(err) || err == nil && (stored.UID != pod.UID || stored.DeletionTimestamp != nil)
		return gone || err == nil, nil
	})
	return gone
}
