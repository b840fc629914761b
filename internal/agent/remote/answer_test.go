package remote

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	pluginapi "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ebb-scheduler/ebb/test/fuzzing"
	testobjects "github.com/ebb-scheduler/ebb/test/objects"
)

var pressure = &pluginapi.Condition{ConditionType: pluginapi.ConditionType_CNR_CONDITION, ConditionName: "Disk", Effects: []string{"reclaimed_cores/NoSchedule"}, MetCondition: true}

// answersNaming returns one answer of each kind.
func answersNaming(pods ...*v1.Pod) []any {
	named := &pluginapi.GetEvictPodsResponse{Condition: pressure}
	for _, pod := range pods {
		named.EvictPods = append(named.EvictPods, &pluginapi.EvictPod{Pod: pod, Reason: "why", ForceEvict: true})
	}
	return []any{
		&pluginapi.ThresholdMetResponse{MetType: pluginapi.ThresholdMetType_HARD_MET, Condition: pressure, CandidatePods: pods},
		&pluginapi.GetTopEvictionPodsResponse{TargetPods: pods, DeletionOptions: &pluginapi.DeletionOptions{GracePeriodSeconds: 5}},
		named,
	}
}

func emptyAnswers() []any {
	return []any{&pluginapi.ThresholdMetResponse{}, &pluginapi.GetTopEvictionPodsResponse{}, &pluginapi.GetEvictPodsResponse{}}
}

func encode(t testing.TB, answer any) []byte {
	t.Helper()
	data, err := answerCodec{}.Marshal(answer)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestOnlyAPodsUIDIsDecoded(t *testing.T) {
	pod := testobjects.OnlinePod("p", "123456789012", "").Obj()
	want := answersNaming(&v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: pod.UID}})
	for i, answer := range answersNaming(pod) {
		data, got := bytes.ReplaceAll(encode(t, answer), []byte("123456789012"), []byte("1e-999999999")), emptyAnswers()[i]
		if err := (answerCodec{}).Unmarshal(data, got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want[i], got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestAnswerWithTooManyPodsIsRefused(t *testing.T) {
	const emptyPod = "\x0a\x00"
	err := answerCodec{}.Unmarshal(bytes.Repeat([]byte(emptyPod), maxNamedPods+1), &pluginapi.GetTopEvictionPodsResponse{})
	if err == nil || !strings.Contains(err.Error(), "more than 10000 pods") {
		t.Errorf("got %v", err)
	}
}

func FuzzPluginAnswer(f *testing.F) {
	for _, answer := range answersNaming(testobjects.Pod("p").Obj()) {
		f.Add(encode(f, answer))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for i, answer := range emptyAnswers() {
			var err error
			if fuzzing.Bounded(t, len(data), func() { err = answerCodec{}.Unmarshal(data, answer) }); err != nil {
				continue
			}
			written, again := encode(t, answer), emptyAnswers()[i]
			if err := (answerCodec{}).Unmarshal(written, again); err != nil || !bytes.Equal(encode(t, again), written) {
				t.Errorf("%v is read back as %v, %v", answer, again, err)
			}
			if answer, ok := answer.(interface{ GetCondition() *pluginapi.Condition }); ok {
				taints, _ := taintsOf(answer.GetCondition()) // The sound effects count all the same.
				for _, taint := range taints {
					if len(validation.IsQualifiedName(taint.Key)) > 0 || !strings.HasSuffix(string(taint.Effect), "NoSchedule") {
						t.Errorf("it sets the taint %+v", taint)
					}
				}
			}
		}
	})
}
