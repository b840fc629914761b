package preempt

import "github.com/ebb-scheduler/ebb/pkg/victims"

// launcherChecker spares pods that no kubelet runs, even from critical
// preemptors: deleting such a pod need not stop it.
type launcherChecker struct{}

func (launcherChecker) Name() string { return "PodLauncherChecker" }

func (launcherChecker) Check(c victims.Case) victims.Answer {
	launcher := c.Candidate.Annotations[LauncherAnnotation]
	if launcher == "" || launcher == "kubelet" {
		return victims.Answer{}
	}
	answer := victims.Answer{Verdict: victims.Deny, Reason: "victims are not launched by kubelet", Annotation: LauncherAnnotation}
	if launcher != "node-manager" {
		answer.Invalid = []victims.InvalidAnnotation{{
			Object: c.Candidate.Pod, Key: LauncherAnnotation, Value: launcher,
			ReadAs: `a launcher other than kubelet; write "kubelet" or "node-manager"`,
		}}
	}
	return answer
}
