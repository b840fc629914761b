package wakeup

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
)

// Hint returns a queueing hint for a decision about an event, and logs it as upstream's plugins do.
func Hint(logger klog.Logger, pod *v1.Pod, event string, mayHelp bool) fwk.QueueingHint {
	if logger := logger.V(5); logger.Enabled() { // A hint runs for each waiting pod, and arguments allocate.
		logger.Info("Checked whether an event may make the pod schedulable", "pod", klog.KObj(pod), "event", event, "retry", mayHelp)
	}
	if mayHelp {
		return fwk.Queue
	}
	return fwk.QueueSkip
}
