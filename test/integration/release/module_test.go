package release

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var withModuleProxy = flag.Bool("module", false, "Run the tests that need git and the Go module proxy.")

const module = "github.com/ebb-scheduler/ebb"

// publish commits the working tree to a new repository. It returns the commit, and an
// environment in which Go fetches this module, and no other, from there.
func publish(t *testing.T) (commit string, env []string) {
	if !*withModuleProxy {
		t.Skip("skipped, as it needs git and the network: see `make test-module`")
	}
	repository := t.TempDir()
	run(t, repository, nil, "git", "init", "--bare", "--initial-branch=main")
	// With a fixed date, one tree is one version in the module cache.
	snapshot := []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=" + checkout(t), "GIT_AUTHOR_DATE=2026-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2026-01-01T00:00:00Z"}
	run(t, checkout(t), snapshot, "git", "add", "--all")
	run(t, checkout(t), snapshot, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false", "commit", "--no-verify", "--message=Snapshot")
	return strings.TrimSpace(run(t, repository, snapshot, "git", "rev-parse", "HEAD")), []string{
		"GOPRIVATE=" + module, "GOWORK=off", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
}

func TestGoInstall(t *testing.T) {
	commit, env := publish(t)
	bin := t.TempDir()
	run(t, bin, append(env, "GOBIN="+bin), "go", "install", module+"/cmd/kube-scheduler@"+commit)
	program := filepath.Join(bin, "kube-scheduler")
	if output := run(t, bin, nil, program, "--version"); !strings.Contains(output, commit[:12]) {
		t.Errorf("the version is %q, want it to name the commit %s", output, commit)
	}
	checkBinds(t, program)
}

func TestAnotherModuleImportsAPlugin(t *testing.T) {
	commit, env := publish(t)
	dir := t.TempDir()
	source := "package mine\n\nimport \"" + module + "/pkg/plugins/fit\"\n\nvar Factory = fit.New\n"
	if err := os.WriteFile(filepath.Join(dir, "mine.go"), []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	run(t, dir, env, "go", "mod", "init", "example.com/mine")
	run(t, dir, env, "go", "get", module+"/pkg/plugins/fit@"+commit)
	run(t, dir, env, "go", "mod", "tidy")
	run(t, dir, env, "go", "build", "./...")
}
