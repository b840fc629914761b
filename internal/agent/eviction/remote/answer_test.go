package remote

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	pluginapi "github.com/kubewharf/katalyst-api/pkg/protocol/evictionplugin/v1alpha1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/ebb-scheduler/ebb/test/framework/fuzzing"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

var pressure = &pluginapi.Condition{ConditionType: pluginapi.ConditionType_CNR_CONDITION, ConditionName: "Disk", Effects: []string{"reclaimed_cores/NoSchedule"}, MetCondition: true}

var grace = &pluginapi.DeletionOptions{GracePeriodSeconds: 5}

// answersNaming returns one answer of each kind.
func answersNaming(pods ...*v1.Pod) []any {
	named := &pluginapi.GetEvictPodsResponse{Condition: pressure}
	for _, pod := range pods {
		named.EvictPods = append(named.EvictPods, &pluginapi.EvictPod{Pod: pod, Reason: "why", DeletionOptions: grace, ForceEvict: true})
	}
	return []any{
		&pluginapi.ThresholdMetResponse{ThresholdValue: 1, ObservedValue: 2, MetType: pluginapi.ThresholdMetType_HARD_MET, EvictionScope: "disk", GracePeriodSeconds: 3, Condition: pressure, CandidatePods: pods},
		&pluginapi.GetTopEvictionPodsResponse{TargetPods: pods, DeletionOptions: grace},
		named,
	}
}

func emptyAnswers() []any { return []any{&thresholdAnswer{}, &topPodsAnswer{}, &evictPodsAnswer{}} }

func encode(t testing.TB, answer any) []byte {
	t.Helper()
	data, err := answerCodec{}.Marshal(answer)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestOnlyAPodsUIDIsDecoded(t *testing.T) {
	pod := objects.OnlinePod("p", "123456789012", "").Obj()
	var ref podRef
	ref.Metadata.UID = pod.UID
	want := []any{
		&thresholdAnswer{ThresholdValue: 1, ObservedValue: 2, MetType: pluginapi.ThresholdMetType_HARD_MET, EvictionScope: "disk", GracePeriodSeconds: 3, Condition: pressure, CandidatePods: []podRef{ref}},
		&topPodsAnswer{TargetPods: []podRef{ref}, DeletionOptions: grace},
		&evictPodsAnswer{EvictPods: []evictPod{{Pod: ref, Reason: "why", DeletionOptions: grace, ForceEvict: true}}, Condition: pressure},
	}
	for i, answer := range answersNaming(pod) {
		data, got := bytes.ReplaceAll(encode(t, answer), []byte("123456789012"), []byte("1e-999999999")), emptyAnswers()[i]
		if err := (answerCodec{}).Unmarshal(data, got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want[i], got, cmpopts.IgnoreUnexported(thresholdAnswer{}, topPodsAnswer{}, evictPodsAnswer{})); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestAnswerWithTooManyPodsIsRefused(t *testing.T) {
	const emptyPod = "\x0a\x00"
	err := answerCodec{}.Unmarshal(bytes.Repeat([]byte(emptyPod), maxNamedPods+1), &topPodsAnswer{})
	if err == nil || !strings.Contains(err.Error(), "more than 10000 pods") {
		t.Errorf("got %v", err)
	}
}

func FuzzPluginAnswer(f *testing.F) {
	for _, answer := range answersNaming(objects.Pod("p").Obj()) {
		f.Add(encode(f, answer))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, answer := range emptyAnswers() {
			var err error
			if fuzzing.Bounded(t, len(data), func() { err = answerCodec{}.Unmarshal(data, answer) }); err != nil {
				continue
			}
			if answer, ok := answer.(*thresholdAnswer); ok {
				taints, _ := taintsOf(answer.Condition) // The sound effects count all the same.
				for _, taint := range taints {
					if len(validation.IsQualifiedName(taint.Key)) > 0 || !strings.HasSuffix(string(taint.Effect), "NoSchedule") {
						t.Errorf("it sets the taint %+v", taint)
					}
				}
			}
		}
	})
}
