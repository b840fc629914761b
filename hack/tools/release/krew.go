package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

var krewManifest = template.Must(template.New("").Parse(`apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: ebb
spec:
  version: {{printf "%q" .Version}}
  shortDescription: Explain and simulate the ebb scheduler
  description: |
    Says why a pod is Pending, whether a workload would fit, what each node
    lends, and whether ebb is working. It never writes to the cluster.
  platforms:
{{- range .Archives}}
  - selector:
      matchLabels: {os: {{.OS}}, arch: {{.Arch}}}
    uri: {{printf "%q" .URI}}
    sha256: "{{printf "%x" .Sum}}"
    files:
    - {from: "*/bin/kubectl-ebb", to: .}
    - {from: "*/LICENSE", to: .}
    bin: kubectl-ebb
{{- end}}
`))

type krewArchive struct {
	OS, Arch, URI string
	Sum           [sha256.Size]byte
}

// krew writes the manifest that installs kubectl-ebb from archives named
// ebb_VERSION_OS_ARCH.tar.gz, once they can be downloaded under baseURL.
func (b build) krew(out io.Writer, target, baseURL string, paths []string) error {
	var archives []krewArchive
	for _, path := range paths {
		name := filepath.Base(path)
		parts := strings.Split(strings.TrimSuffix(name, ".tar.gz"), "_")
		if len(parts) < 4 {
			return fmt.Errorf("%s is not named ebb_VERSION_OS_ARCH.tar.gz", name)
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		archives = append(archives, krewArchive{parts[len(parts)-2], parts[len(parts)-1], strings.TrimSuffix(baseURL, "/") + "/" + name, sha256.Sum256(data)})
	}

	var manifest strings.Builder
	if err := krewManifest.Execute(&manifest, struct {
		Version  string
		Archives []krewArchive
	}{b.version, archives}); err != nil {
		return err
	}
	if err := os.WriteFile(target, []byte(manifest.String()), 0o644); err != nil {
		return err
	}
	fmt.Fprintln(out, "Wrote", target)
	return nil
}
