package baseline

import (
	"errors"
	"fmt"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// SelectorOf returns what picks a workload's pods: its selector annotation if it
// has one, else its spec.selector. One that would pick every pod is an error.
func SelectorOf(workload *unstructured.Unstructured) (labels.Selector, error) {
	var selector labels.Selector
	var err error
	source := "spec.selector"
	if text, ok := workload.GetAnnotations()[consts.WorkloadAnnotationVPASelectorKey]; ok {
		source = "annotation " + consts.WorkloadAnnotationVPASelectorKey
		selector, err = labels.Parse(text)
	} else {
		selector, err = specSelector(workload)
	}
	if err == nil && selector.Empty() {
		err = errors.New("it is absent or empty")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return selector, nil
}

func specSelector(workload *unstructured.Unstructured) (labels.Selector, error) {
	fields, _, err := unstructured.NestedMap(workload.Object, "spec", "selector")
	if err != nil {
		return nil, err
	}
	var selector metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector); err != nil {
		return nil, err
	}
	return metav1.LabelSelectorAsSelector(&selector)
}

// A PodIndex answers many selectors without trying each on every pod.
type PodIndex struct {
	all     []*v1.Pod
	byLabel map[label][]*v1.Pod
}

type label struct{ key, value string }

// NewPodIndex indexes the pods of one namespace.
func NewPodIndex(pods []*v1.Pod) *PodIndex {
	index := &PodIndex{all: pods, byLabel: map[label][]*v1.Pod{}}
	for _, pod := range pods {
		for key, value := range pod.Labels {
			index.byLabel[label{key, value}] = append(index.byLabel[label{key, value}], pod)
		}
	}
	return index
}

// Select returns the pods that match.
func (index *PodIndex) Select(selector labels.Selector) []*v1.Pod {
	candidates := index.all
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if value, exact := selector.RequiresExactMatch(r.Key()); exact && len(index.byLabel[label{r.Key(), value}]) < len(candidates) {
			candidates = index.byLabel[label{r.Key(), value}]
		}
	}
	var matching []*v1.Pod
	for _, pod := range candidates {
		if selector.Matches(labels.Set(pod.Labels)) {
			matching = append(matching, pod)
		}
	}
	return matching
}
