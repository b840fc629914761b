package baseline

import (
	"encoding/json"
	"slices"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// Sentinels returns the annotations that publish the SPD's baselines among its
// workload's live pods. An empty value is one that must be absent.
func (s *SPD) Sentinels(pods []*v1.Pod) map[string]string {
	byAge := make([]Sentinel, len(pods))
	for i, pod := range pods {
		byAge[i] = SentinelAt(pod)
	}
	slices.SortFunc(byAge, Sentinel.Compare)

	annotations := map[string]string{consts.SPDAnnotationBaselineSentinelKey: "", consts.SPDAnnotationExtendedBaselineSentinelKey: ""}
	if sentinel, ok := pick(byAge, s.Spec.BaselinePercent); ok {
		annotations[consts.SPDAnnotationBaselineSentinelKey] = encode(sentinel)
	}
	extended := map[string]Sentinel{}
	// Of two indicators with one name, readers go by the first.
	for _, indicator := range slices.Backward(s.Spec.ExtendedIndicator) {
		delete(extended, indicator.Name)
		if sentinel, ok := pick(byAge, indicator.BaselinePercent); ok {
			extended[indicator.Name] = sentinel
		}
	}
	if len(extended) > 0 {
		annotations[consts.SPDAnnotationExtendedBaselineSentinelKey] = encode(extended)
	}
	return annotations
}

// pick finds none at 0 and 100 percent, where readers need no boundary.
func pick(byAge []Sentinel, percent *int32) (Sentinel, bool) {
	if len(byAge) == 0 || percent == nil || *percent <= consts.SPDBaselinePercentMin || *percent >= consts.SPDBaselinePercentMax {
		return Sentinel{}, false
	}
	return byAge[(len(byAge)-1)*int(*percent)/100], true
}

func encode[T Sentinel | map[string]Sentinel](value T) string {
	text, err := json.Marshal(value)
	utilruntime.Must(err) // Times and strings always encode.
	return string(text)
}
