// Package convert moves an ordinary pod onto lent capacity. The chart's
// MutatingAdmissionPolicy makes the same rewrite in CEL: change both together.
package convert

import (
	"cmp"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
)

// Label asks for the rewrite, if its value is "true".
const Label = "ebb.sh/reclaimed"

// The chart's defaults.
const (
	DefaultSchedulerName = "ebb-scheduler"
	DefaultPriorityClass = "ebb-reclaimed"
	// DefaultPriority is the value of DefaultPriorityClass.
	DefaultPriority = -100
)

var errPodLevelResources = errors.New("pod-level resources cannot be moved to lent capacity: " +
	"remove spec.resources, and add resources.requests.cpu and resources.requests.memory to each container")

// Options are what the rewrite sets.
type Options struct {
	// SchedulerNames are ebb's profiles. A pod that names none of them gets the
	// first. If it is empty, DefaultSchedulerName is the only one.
	SchedulerNames []string
	// PriorityClass goes to a pod that names none. It may be empty.
	PriorityClass string
}

// Labelled reports whether a pod asks for the rewrite.
func Labelled(meta *metav1.ObjectMeta) bool {
	return meta.Labels[Label] == "true"
}

// Exemption says why a pod is left alone even if it is labelled, or returns "".
func Exemption(meta *metav1.ObjectMeta) string {
	if meta.Labels["spark-role"] == "driver" {
		return "evicting Spark's driver would end the job"
	}
	if _, ok := meta.Annotations[v1.MirrorPodAnnotationKey]; ok {
		return "a static pod runs as its file on the node says"
	}
	return ""
}

// Rewrite converts a pod or template in place, if it is labelled and not
// exempt. With an error, which says what to add, it changes nothing. A second
// call changes nothing either.
//
// If it sets the priority class it clears the priority, for admission to fill in.
func (o Options) Rewrite(meta *metav1.ObjectMeta, spec *v1.PodSpec) error {
	if !Labelled(meta) || Exemption(meta) != "" {
		return nil
	}
	if r := spec.Resources; r != nil && len(r.Requests)+len(r.Limits) > 0 {
		return errPodLevelResources
	}
	converted := spec.DeepCopy()
	if err := moveResources(converted, meta.Annotations[limitRangerAnnotation]); err != nil {
		return err
	}
	resolveEnv(converted)
	*spec = *converted

	metav1.SetMetaDataAnnotation(meta, qos.LevelAnnotation, string(qos.Reclaimed))
	if len(o.SchedulerNames) == 0 {
		spec.SchedulerName = DefaultSchedulerName
	} else if !slices.Contains(o.SchedulerNames, cmp.Or(spec.SchedulerName, v1.DefaultSchedulerName)) {
		spec.SchedulerName = o.SchedulerNames[0]
	}
	if spec.PriorityClassName == "" && o.PriorityClass != "" {
		spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = o.PriorityClass, nil, nil
	}
	return nil
}
