// Package kubelet asks the node's kubelet how it is configured and which CPUs
// and memory it has pinned. It uses a file and a local socket, and no port.
package kubelet

import (
	"fmt"
	"io"
	"os"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// maxConfigSize keeps a wrong path from taking the agent past its memory.
const maxConfigSize = 1 << 20

// Config is the part of a KubeletConfiguration that the agent needs.
type Config struct {
	TopologyManagerPolicy string `json:"topologyManagerPolicy"`
	TopologyManagerScope  string `json:"topologyManagerScope"`
	CgroupRoot            string `json:"cgroupRoot"`
}

// ReadConfig reads the kubelet's configuration file. On an error it returns
// the zero Config, which stands for the kubelet's defaults.
func ReadConfig(path string) (Config, error) {
	text, err := readFile(path)
	if err != nil {
		return Config{}, err
	}
	config, err := parseConfig(text)
	if err != nil {
		return Config{}, fmt.Errorf("parse %s: %w", path, err)
	}
	return config, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxConfigSize+1))
	if len(text) > maxConfigSize {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	return text, err
}

// parseConfig minds the case of keys, as the kubelet does: it ignores one that is miswritten.
func parseConfig(text []byte) (config Config, err error) {
	data, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = json.Unmarshal(data, &config)
	}
	return config, err
}
