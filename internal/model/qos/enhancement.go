package qos

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/kubewharf/katalyst-api/pkg/consts"
	v1 "k8s.io/api/core/v1"
)

// EnhancementKey is the standard annotation key of an enhancement.
type EnhancementKey string

// The three enhancements.
const (
	MemoryEnhancement  EnhancementKey = consts.PodAnnotationMemoryEnhancementKey
	CPUEnhancement     EnhancementKey = consts.PodAnnotationCPUEnhancementKey
	NetworkEnhancement EnhancementKey = consts.PodAnnotationNetworkEnhancementKey
)

// maxEnhancementBytes is many times what all known entries take. A bound pod's
// annotation is read again whenever its node changes.
const maxEnhancementBytes = 8 << 10

// An Enhancement holds the entries of an enhancement annotation, such as
// numa_binding. The set of names is open.
type Enhancement map[string]string

// Enhancement returns the pod's entries under key, or under the first alias it
// has, on top of the operator's defaults. Callers must not modify the result.
func (c Classifier) Enhancement(pod *v1.Pod, key EnhancementKey) (Enhancement, error) {
	annotation := string(key)
	for _, alias := range c.aliases[key] {
		if pod.Annotations[annotation] != "" {
			break
		}
		annotation = alias
	}
	text := pod.Annotations[annotation]
	if text == "" {
		return c.defaults, nil
	}
	if len(text) > maxEnhancementBytes {
		return nil, fmt.Errorf("annotation %s has %d bytes, and the limit is %d", annotation, len(text), maxEnhancementBytes)
	}

	var own Enhancement
	if err := json.Unmarshal([]byte(text), &own); err != nil {
		return nil, fmt.Errorf("annotation %s is not a JSON object of strings: %w", annotation, err)
	}
	if own == nil {
		return nil, fmt.Errorf("annotation %s is null, not a JSON object of strings", annotation)
	}
	entries := make(Enhancement, len(c.defaults)+len(own))
	maps.Copy(entries, c.defaults)
	maps.Copy(entries, own)
	return entries, nil
}

// WithoutDefaults returns a classifier that reads only what a pod says itself.
func (c Classifier) WithoutDefaults() Classifier {
	c.defaults = nil
	return c
}
