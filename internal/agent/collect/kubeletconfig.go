package collect

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/ebb-scheduler/ebb/internal/kube"
)

// KubeletConfig is the part of a KubeletConfiguration that the agent needs.
type KubeletConfig struct {
	TopologyManagerPolicy string `json:"topologyManagerPolicy"`
	TopologyManagerScope  string `json:"topologyManagerScope"`
	CgroupRoot            string `json:"cgroupRoot"`
}

// ReadKubeletConfig reads the kubelet's configuration file. What that omits may
// still be set by a flag or a drop-in file, so it must not be taken for a default.
func ReadKubeletConfig(path string) (KubeletConfig, error) {
	text, err := kube.ReadFile(path)
	if err != nil {
		return KubeletConfig{}, err
	}
	config, err := parseKubeletConfig(text)
	if err != nil {
		return KubeletConfig{}, fmt.Errorf("parse %s: %w", path, err)
	}
	return config, nil
}

// parseKubeletConfig minds the case of keys, as the kubelet does: it ignores one that is miswritten.
func parseKubeletConfig(text []byte) (config KubeletConfig, err error) {
	data, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	return config, err
}
