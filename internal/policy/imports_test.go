// Package policy only groups the packages of pure decisions.
package policy

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// The linter sees direct imports alone.
func TestPolicyAndModelLinkNoClientOrFramework(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{join .Deps ` `}}", "./...", "../model/...").Output()
	if err != nil || !bytes.Contains(listed, []byte("/model/report ")) {
		t.Fatalf("go list gives %.200q, %v", listed, err)
	}
	for line := range strings.Lines(string(listed)) {
		packages := strings.Fields(line)
		for _, banned := range []string{"k8s.io/client-go/rest", "k8s.io/client-go/tools/cache", "k8s.io/kube-scheduler/framework"} {
			if slices.Contains(packages, banned) {
				t.Errorf("%s links %s", packages[0], banned)
			}
		}
	}
}
