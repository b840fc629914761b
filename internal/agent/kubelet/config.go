// Package kubelet asks the node's kubelet how it is configured and which CPUs
// and memory it has pinned. It uses a file and a local socket, and no port.
package kubelet

import (
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// Config is the part of a KubeletConfiguration that the agent needs.
type Config struct {
	TopologyManagerPolicy string `json:"topologyManagerPolicy"`
	TopologyManagerScope  string `json:"topologyManagerScope"`
	CgroupRoot            string `json:"cgroupRoot"`
}

// ReadConfig reads the kubelet's configuration file. On an error it returns
// the zero Config, which stands for the kubelet's defaults.
func ReadConfig(path string) (Config, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Config{}, err
	}
	config, err := parseConfig(text)
	if err != nil {
		return Config{}, fmt.Errorf("parse %s: %w", path, err)
	}
	return config, nil
}

// parseConfig minds the case of keys, as the kubelet does: it ignores one that is miswritten.
func parseConfig(text []byte) (config Config, err error) {
	data, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	return config, err
}
