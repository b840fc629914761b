package preemption

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/ebb-scheduler/ebb/internal/policy/pdb"
	"github.com/ebb-scheduler/ebb/internal/policy/preempt"
)

// heldByBudgets reports whether the victim has budgets, and they may yet refuse it.
func heldByBudgets(v preempt.Victim) bool {
	return v.Budgeted && v.Overridden == nil && len(v.Budgets) > 0
}

// decrementBudgets does for a victim under several budgets what the Eviction API does
// under one, and refuses to under more: it takes a unit from each one's status.
// That holds against drains and the next leader, which the tracker's charges do not.
//
// As there, a unit whose pod stays after all is given back by the disruption controller.
func (e *executor) decrementBudgets(v preempt.Victim) error {
	if !heldByBudgets(v) {
		return nil
	}
	for _, key := range v.Budgets {
		budgets := e.handle.ClientSet().PolicyV1().PodDisruptionBudgets(key.Namespace)
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			budget, err := budgets.Get(e.ctx, key.Name, metav1.GetOptions{})
			if err != nil || pdb.AlwaysAllows(budget, v.Pod.Pod) {
				return err
			}
			if err := e.checkAndDecrement(budget, v.Pod.Pod); err != nil {
				return err
			}
			_, err = budgets.UpdateStatus(e.ctx, budget, metav1.UpdateOptions{})
			return err
		})
		switch {
		case apierrors.IsForbidden(err):
			// The right is optional: without it, the budgets are held in memory alone.
			klog.FromContext(e.ctx).Info("Warning: only this process holds the budgets of a victim that has several; let it update poddisruptionbudgets/status", "pod", klog.KObj(v))
			return nil
		case err != nil && !apierrors.IsNotFound(err):
			return fmt.Errorf("charge PodDisruptionBudget %s: %w", key, err)
		}
	}
	return nil
}

func (e *executor) checkAndDecrement(pdb *policyv1.PodDisruptionBudget, pod *v1.Pod) error {
	status := &pdb.Status
	if _, counted := status.DisruptedPods[pod.Name]; !counted {
		if status.ObservedGeneration < pdb.Generation || status.DisruptionsAllowed <= 0 {
			return apierrors.NewTooManyRequests("it has no room", 0)
		}
		status.DisruptionsAllowed--
	}
	if status.DisruptedPods == nil {
		status.DisruptedPods = map[string]metav1.Time{}
	}
	status.DisruptedPods[pod.Name] = metav1.NewTime(e.clock.Now())
	return nil
}
