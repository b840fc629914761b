package preempt

import (
	"math"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// Protected reports whether a pod is critical, or annotations on it or its class
// keep it from being preempted now. The class may be nil.
func Protected(pod *v1.Pod, class *schedulingv1.PriorityClass, now time.Time) bool {
	c := victims.Case{
		Preemptor: &victims.Pod{}, Candidate: &victims.Pod{Pod: pod, Priority: corev1helpers.PodPriority(pod), Start: StartOf(pod)},
		Class: class, Now: now,
	}
	return isCritical(c.Candidate) ||
		preemptibilityChecker{byDefault: true}.Check(c).Verdict == victims.Deny ||
		windowChecker{podCapSeconds: math.MaxInt64}.Check(c).Verdict == victims.Deny
}
