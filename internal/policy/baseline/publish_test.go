package baseline

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"
)

func createdAt(name string, second int) *v1.Pod {
	at := time.Date(2026, 1, 1, 1, 0, second, 0, time.FixedZone("", 3600))
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(at)}}
}

func TestSentinelsAreCompactJSONInUTC(t *testing.T) {
	pods := []*v1.Pod{createdAt("a", 4), createdAt("b", 3), createdAt("c", 2), createdAt("d", 1), createdAt("e", 0)}
	spd := SPD{Spec: Spec{BaselinePercent: ptr.To[int32](50), ExtendedIndicator: []Indicator{
		{"Y", ptr.To[int32](25)}, {"X", ptr.To[int32](1)}, {"Y", ptr.To[int32](99)}, {"Z", nil}, {"Z", ptr.To[int32](50)},
	}}}
	got := spd.Sentinels(pods)
	for key, want := range map[string]string{
		consts.SPDAnnotationBaselineSentinelKey:         `{"timeStamp":"2026-01-01T00:00:02Z","podName":"c"}`,
		consts.SPDAnnotationExtendedBaselineSentinelKey: `{"X":{"timeStamp":"2026-01-01T00:00:00Z","podName":"e"},"Y":{"timeStamp":"2026-01-01T00:00:01Z","podName":"d"}}`,
	} {
		if got[key] != want {
			t.Errorf("%s is %s, want %s", key, got[key], want)
		}
	}
}

func TestReadersFindTheShareThatWasPublished(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pods []*v1.Pod
		for i, second := range rapid.SliceOfN(rapid.IntRange(0, 5), 1, 40).Draw(t, "seconds") {
			pods = append(pods, createdAt(fmt.Sprint("web-", i), second))
		}
		percent := rapid.Int32Range(1, 99).Draw(t, "percent")
		spd := SPD{Spec: Spec{BaselinePercent: &percent}}
		spd.Annotations = spd.Sentinels(pods)
		want := (len(pods)-1)*int(percent)/100 + 1
		if got := len(slices.DeleteFunc(pods, func(pod *v1.Pod) bool { return spd.Covers(pod) != Yes })); got != want {
			t.Fatalf("%d pods are baseline, want %d", got, want)
		}
	})
}

func TestIndexSelectsAsAScanWould(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var pods []*v1.Pod
		someLabels := rapid.MapOf(rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]string{"", "1", "2"}))
		for _, set := range rapid.SliceOf(someLabels).Draw(t, "labels") {
			pods = append(pods, &v1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: set}})
		}
		term := rapid.SampledFrom([]string{"a=1", "a=", "a!=1", "a in (1,2)", "b in (2)", "b", "!b"})
		selector, err := labels.Parse(term.Draw(t, "first") + "," + term.Draw(t, "second"))
		if err != nil {
			t.Fatal(err)
		}
		got := NewPodIndex(pods).Select(selector)
		if want := slices.DeleteFunc(slices.Clone(pods), func(pod *v1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) }); !slices.Equal(got, want) {
			t.Fatalf("got %d pods, want %d", len(got), len(want))
		}
	})
}
