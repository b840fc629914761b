package collect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLimitOnTheConfig(t *testing.T) {
	const setting = "cgroupRoot: /pods\n#"
	path := filepath.Join(t.TempDir(), "config.yaml")
	read := func(size int) (KubeletConfig, error) {
		if err := os.WriteFile(path, []byte(setting+strings.Repeat("-", size-len(setting))), 0o600); err != nil {
			t.Fatal(err)
		}
		return ReadKubeletConfig(path)
	}
	if config, err := read(1 << 20); err != nil || config.CgroupRoot != "/pods" {
		t.Errorf("at the limit: got %+v, %v", config, err)
	}
	if _, err := read(1<<20 + 1); err == nil || !strings.Contains(err.Error(), path+" is larger than the limit of 1 MiB") {
		t.Errorf("past the limit: got %v", err)
	}
}
