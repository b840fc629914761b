package testenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
)

// sampleConfigs are ebb's own files with the features of other projects'.
const sampleConfigs = "test/framework/testenv/testdata/configs"

// SampleConfigPath returns the path of one of the sample configs.
func SampleConfigPath(t testing.TB, name string) string { return inCheckout(t, sampleConfigs, name) }

// SampleConfig returns the text of one.
func SampleConfig(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(SampleConfigPath(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// AllConfigs returns the paths of the sample configs, and of other projects' real ones if ExternalData has any.
func AllConfigs(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob(SampleConfigPath(t, "*.yaml"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d sample files: %v", len(paths), err)
	}
	if dir, ok := ExternalData(t, "configs"); ok {
		real, _ := filepath.Glob(filepath.Join(dir, "*.yaml")) // The pattern is valid.
		paths = append(paths, real...)
	}
	return paths
}

// ExternalData returns a folder of other projects' real files, if it lies beside the checkout. They are not part of ebb.
func ExternalData(t testing.TB, name string) (dir string, ok bool) {
	dir = inCheckout(t, "..", "shared", "data", name)
	_, err := os.Stat(dir)
	return dir, err == nil
}

func inCheckout(t testing.TB, parts ...string) string {
	t.Helper()
	root, err := cluster.Root()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(root, filepath.Join(parts...))
}
