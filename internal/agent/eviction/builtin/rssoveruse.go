package builtin

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/ebb-scheduler/ebb/internal/agent/eviction"
	"github.com/ebb-scheduler/ebb/internal/agent/flagvalue"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
)

type rssOveruseConfig struct {
	enabled bool
	rate    float64
	filter  labels.Set
}

func (c *rssOveruseConfig) addFlags(fs flagvalue.Set) {
	fs.BoolVar(&c.enabled, "eviction-enable-rss-overuse", false, "Evict pods whose anonymous memory exceeds their request.")
	fs.Parsed("eviction-rss-overuse-rate-threshold", "float", "1.05", "How many times its memory request a pod's RSS may be.", func(text string) (err error) {
		c.rate, err = parseRate(text)
		return err
	})
	c.filter = labels.Set{}
	fs.Pairs("eviction-rss-overuse-filter", "", "Labels that a pod must have to be evicted for its RSS.", func(key, value string) error {
		c.filter[key] = value
		_, err := labels.ValidatedSelectorFromSet(c.filter)
		return err
	})
}

func parseRate(text string) (float64, error) {
	rate, err := flagvalue.ParseFloat(text, math.Inf(-1), math.Inf(1))
	if err != nil || rate <= 0 {
		return 0, errors.New("must be a number above 0")
	}
	return rate, nil
}

// rssOveruse names the pods that hold more memory than they asked for, and cannot give it back.
type rssOveruse struct {
	rssOveruseConfig
	classifier qos.Classifier
}

func (p *rssOveruse) observe(*sample.Sample) {}

func (p *rssOveruse) evaluate(situation eviction.Situation) eviction.Verdict {
	var verdict eviction.Verdict
	filter := p.filter.AsSelectorPreValidated()
	for _, pod := range situation.Candidates {
		if !pod.Reclaimed && pod.Level != qos.Shared || !filter.Matches(labels.Set(pod.Labels)) || pod.Usage == nil || pod.Usage.RSS == nil {
			continue
		}
		request, rate := memoryRequest(pod), p.rateFor(pod)
		if request > 0 && rate > 0 && float64(*pod.Usage.RSS) > rate*float64(request) {
			verdict.Requests = append(verdict.Requests, eviction.Request{
				UID:    pod.UID,
				Reason: fmt.Sprintf("its RSS of %s is more than %g times its request of %s", mebibytes(*pod.Usage.RSS), rate, mebibytes(request)),
			})
		}
	}
	return verdict
}

// rateFor returns 0 for a pod that is exempt, or whose wish cannot be read.
func (p *rssOveruse) rateFor(pod *sample.Pod) float64 {
	enhancement, err := p.classifier.Enhancement(pod.Pod, qos.MemoryEnhancement)
	if err != nil {
		return 0
	}
	text, set := enhancement[consts.PodAnnotationMemoryEnhancementRssOverUseThreshold]
	if !set {
		return p.rate
	}
	rate, _ := parseRate(text) // An invalid rate is 0.
	return rate
}

// memoryRequest returns 0 if a container that keeps running has no request: its use has no bound to exceed.
func memoryRequest(pod *sample.Pod) int64 {
	total, names := pod.Request.Memory, []v1.ResourceName{v1.ResourceMemory}
	if pod.Reclaimed {
		total, names = pod.ReclaimedRequest.Memory, []v1.ResourceName{resources.ReclaimedMemory, resources.LegacyReclaimedMemory}
	}
	requests := func(list v1.ResourceList) bool {
		return slices.ContainsFunc(names, func(name v1.ResourceName) bool { return list.Name(name, "").Sign() > 0 })
	}
	if pod.Spec.Resources != nil && requests(pod.Spec.Resources.Requests) {
		return total
	}
	for i, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		keepsRunning := i < len(pod.Spec.Containers) || ptr.Deref(container.RestartPolicy, "") == v1.ContainerRestartPolicyAlways
		if keepsRunning && !requests(container.Resources.Requests) {
			return 0
		}
	}
	return total
}
