package baseline

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const sentinelC = `{"timeStamp":"2026-01-01T00:00:02Z","podName":"c"}`

func podAt(name string, second int) metav1.Object {
	return &metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(time.Date(2026, 1, 1, 0, 0, second, 0, time.UTC))}
}

func spd(percent *int32, sentinel string) *SPD {
	return &SPD{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{consts.SPDAnnotationBaselineSentinelKey: sentinel}},
		Spec:       Spec{BaselinePercent: percent},
	}
}

// answers spells the answers for pods a to e, made at seconds 0 to 4.
func answers(ask func(metav1.Object) Answer) (spelt string) {
	for second, name := range []string{"a", "b", "c", "d", "e"} {
		spelt += map[Answer]string{No: "n", Yes: "y", Unknown: "?"}[ask(podAt(name, second))]
	}
	return spelt
}

func TestCovers(t *testing.T) {
	half := new(int32(50))
	for _, test := range []struct {
		name string
		spd  *SPD
		want string
	}{
		{"the pods up to the sentinel", spd(half, sentinelC), "yyynn"},
		{"no SPD", nil, "nnnnn"},
		{"no percent", spd(nil, sentinelC), "nnnnn"},
		{"at 0 percent the sentinel does not matter", spd(new(int32(0)), "{"), "nnnnn"},
		{"nor at 100", spd(new(int32(100)), "{"), "yyyyy"},
		{"no sentinel yet", spd(half, ""), "?????"},
		{"a sentinel without a time", spd(half, `{"podName":"c"}`), "?????"},
		{"a sentinel that is null", spd(half, "null"), "?????"},
		{"a sentinel that is gone, in another time zone", spd(half, `{"timeStamp":"2026-01-01T01:00:01+01:00","podName":"z"}`), "yynnn"},
		{"fractions of a second do not count", spd(half, `{"timeStamp":"2026-01-01T00:00:02.5Z","podName":"b"}`), "yynnn"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := answers(test.spd.Covers); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestSentinel(t *testing.T) {
	t.Run("names of one second are ordered bytewise", func(t *testing.T) {
		ordered := []Sentinel{SentinelAt(podAt("web-1", 0)), SentinelAt(podAt("web-10", 0)), SentinelAt(podAt("web-2", 0)), SentinelAt(podAt("a", 1))}
		if !slices.IsSortedFunc(ordered, Sentinel.Compare) || ordered[2].Compare(ordered[1]) <= 0 {
			t.Errorf("%v is not in order", ordered)
		}
	})
	t.Run("it is spelt as Katalyst spells it", func(t *testing.T) {
		if text, err := json.Marshal(SentinelAt(podAt("c", 2))); err != nil || string(text) != sentinelC {
			t.Errorf("got %s, %v, want %s", text, err, sentinelC)
		}
	})
}
