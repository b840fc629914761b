package preempt

import (
	"math"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/ebb-scheduler/ebb/pkg/victims"
)

// longestWindowSeconds is what a time.Duration holds: 292 years.
const longestWindowSeconds = int64(math.MaxInt64 / time.Second)

// windowChecker spares pods for a while after they start.
type windowChecker struct {
	defaultSeconds int64
	// podCapSeconds limits what a pod asks for itself. A class is the operator's, so it has no cap.
	podCapSeconds int64
}

func (windowChecker) Name() string { return "NewlyStartedProtectionChecker" }

func (w windowChecker) Check(c victims.Case) victims.Answer {
	if isCritical(c.Preemptor) {
		return victims.Answer{}
	}
	seconds, invalid := w.window(c)
	if seconds > 0 {
		end := c.Candidate.Start.Add(time.Duration(min(seconds, longestWindowSeconds)) * time.Second)
		if c.Now.Before(end) {
			return victims.Answer{
				Verdict: victims.Deny, Reason: "victims are in their protection window",
				Until: end, Annotation: ProtectionAnnotation, Invalid: invalid,
			}
		}
	}
	return victims.Answer{Invalid: invalid}
}

func (w windowChecker) window(c victims.Case) (seconds int64, invalid []victims.InvalidAnnotation) {
	read := func(source runtime.Object, value string) (int64, bool) {
		if value == "" {
			return 0, false
		}
		parsed, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			invalid = append(invalid, victims.InvalidAnnotation{
				Object: source, Key: ProtectionAnnotation, Value: value,
				ReadAs: "absent; write a whole number of seconds",
			})
		}
		return parsed, err == nil
	}
	if own, ok := read(c.Candidate.Pod, c.Candidate.Annotations[ProtectionAnnotation]); ok {
		return min(own, w.podCapSeconds), invalid
	}
	if c.Class != nil {
		if ofClass, ok := read(c.Class, c.Class.Annotations[ProtectionAnnotation]); ok {
			return ofClass, invalid
		}
	}
	return w.defaultSeconds, invalid
}
