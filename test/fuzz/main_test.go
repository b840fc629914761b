// Package fuzz has the fuzz targets that need only what packages export. They
// share a package so that they are linked once. `make fuzz` runs them.
package fuzz

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/klog/v2"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantNamed fails on an error that holds none of the names.
func wantNamed(t *testing.T, err error, names ...string) {
	t.Helper()
	for _, name := range names {
		if err == nil || strings.Contains(err.Error(), name) {
			return
		}
	}
	t.Errorf("the error names none of %q: %v", names, err)
}

func example(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", "..", "manifests", "examples", name))
	must(t, err)
	return string(text)
}

// stored returns a document as a dynamic client would.
func stored(t *testing.T, document []byte) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	must(t, json.Unmarshal(document, &object.Object))
	return object
}

func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	return flags
}
