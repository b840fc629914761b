package preempt

import (
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// preemptibilityChecker spares pods that opt out, themselves or by their class.
type preemptibilityChecker struct {
	byDefault bool
}

func (preemptibilityChecker) Name() string { return "PreemptibilityChecker" }

func (p preemptibilityChecker) Check(c victims.Case) victims.Answer {
	if isCritical(c.Preemptor) {
		return victims.Answer{}
	}
	source, value := p.setting(c)
	if value == "true" {
		return victims.Answer{}
	}
	answer := victims.Answer{Verdict: victims.Deny, Reason: "victims are not preemptible", Annotation: PreemptibleAnnotation}
	if value != "false" {
		answer.Invalid = []victims.InvalidAnnotation{{
			Object: source, Key: PreemptibleAnnotation, Value: value,
			ReadAs: `"false"; write "true" or "false"`,
		}}
	}
	return answer
}

func (p preemptibilityChecker) setting(c victims.Case) (source runtime.Object, value string) {
	if value := c.Candidate.Annotations[PreemptibleAnnotation]; value != "" {
		return c.Candidate.Pod, value
	}
	if c.Class != nil && c.Class.Annotations[PreemptibleAnnotation] != "" {
		return c.Class, c.Class.Annotations[PreemptibleAnnotation]
	}
	return nil, strconv.FormatBool(p.byDefault)
}
