package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestKrewManifestNamesEachArchiveByItsChecksum(t *testing.T) {
	dir := t.TempDir()
	archive, manifest := filepath.Join(dir, "ebb_v1.2.3_darwin_arm64.tar.gz"), filepath.Join(dir, "ebb.yaml")
	if err := os.WriteFile(archive, []byte("abc"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := (build{version: "v1.2.3"}).krew(io.Discard, manifest, "https://example.com/v1.2.3/", []string{archive}); err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(manifest)
	const want = `
      matchLabels: {os: darwin, arch: arm64}
    uri: "https://example.com/v1.2.3/ebb_v1.2.3_darwin_arm64.tar.gz"
    sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
`
	if err != nil || !strings.Contains(string(got), want) {
		t.Errorf("error %v; want%sin:\n%s", err, want, got)
	}
}
