package main

import (
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

var programs = []string{"linux_amd64/kube-scheduler", "linux_amd64/ebb-agent", "linux_arm64/kube-scheduler"}

// inNewFolder moves to a folder of programs with this mode and time, and away from any registry login.
func inNewFolder(t *testing.T, mode os.FileMode, modified time.Time) {
	dir := t.TempDir()
	t.Chdir(dir)
	for _, variable := range []string{"HOME", "DOCKER_CONFIG", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR", "REGISTRY_AUTH_FILE"} {
		t.Setenv(variable, dir)
	}
	for _, program := range programs {
		must(t, os.MkdirAll(filepath.Dir(program), 0o755))
		must(t, os.WriteFile(program, []byte("code of "+program), mode))
		must(t, os.Chtimes(program, modified, modified))
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func release(args ...string) (string, error) {
	var out bytes.Buffer
	cmd := newCommand()
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append([]string{"--version=v1.2.3+4", "--time=1700000000"}, args...))
	err := cmd.Execute()
	return out.String(), err
}

func TestSameInputGivesSameBytes(t *testing.T) {
	results := map[string]bool{}
	for i := range 20 { // Enough for any order of a map to show.
		inNewFolder(t, []os.FileMode{0o700, 0o755}[i%2], time.Unix(int64(i), 0))
		_, err := release(append([]string{"image"}, programs...)...)
		must(t, err)
		_, err = release("archive", "ebb.tar.gz", "bin=linux_amd64", "image.tar=ebb_v1.2.3+4_linux_amd64_image.tar")
		must(t, err)
		data, err := os.ReadFile("ebb.tar.gz")
		must(t, err)
		results[string(data)] = true
	}
	if len(results) != 1 {
		t.Errorf("got %d different archives", len(results))
	}
}

func TestArchiveHoldsTheImageUnderBothTags(t *testing.T) {
	inNewFolder(t, 0o755, time.Now())
	_, err := release(append([]string{"image"}, programs...)...)
	must(t, err)
	for _, text := range []string{"localhost/ebb:v1.2.3_4", "localhost/ebb:dev"} {
		tag, err := name.NewTag(text)
		must(t, err)
		image, err := tarball.ImageFromPath("ebb_v1.2.3+4_linux_arm64_image.tar", &tag)
		must(t, err)
		must(t, validate.Image(image))
		config, err := image.ConfigFile()
		must(t, err)
		if config.Architecture != "arm64" || config.Config.Labels["org.opencontainers.image.version"] != "v1.2.3+4" {
			t.Errorf("%s has the config %+v", tag, config)
		}
	}
}

func TestPushesOneImageForAllArchitectures(t *testing.T) {
	inNewFolder(t, 0o755, time.Now())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	repository := server.Listener.Addr().String() + "/team/ebb"
	out, err := release(append([]string{"image", "--push=" + repository}, programs...)...)
	must(t, err)

	_, digest, _ := strings.Cut(strings.TrimSpace(out), "image.digest=")
	for _, suffix := range []string{":v1.2.3_4", ":dev", "@" + digest} {
		reference, err := name.ParseReference(repository + suffix)
		must(t, err)
		for _, arch := range []string{"amd64", "arm64"} {
			image, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
			must(t, err)
			must(t, validate.Image(image))
			content, err := io.ReadAll(mutate.Extract(image))
			must(t, err)
			if !bytes.Contains(content, []byte("code of linux_"+arch+"/kube-scheduler")) {
				t.Errorf("%s for %s lacks that architecture's program", reference, arch)
			}
		}
	}
}

func TestBadInput(t *testing.T) {
	inNewFolder(t, 0o755, time.Now())
	for want, args := range map[string][]string{
		`"127.0.0.1:1/ebb:v1" must be HOST/PATH`: {"image", "--push=127.0.0.1:1/ebb:v1", programs[0]},
		`"one two" cannot be a tag`:              {"image", "--version=one two", programs[0]},
		"not in a folder named linux_ARCH":       {"image", "darwin_arm64/kubectl-ebb"},
		"add bin=absent":                         {"archive", "ebb.tar.gz", "bin=absent"},
	} {
		if _, err := release(args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want an error with %q", args, err, want)
		}
	}
	if _, err := (build{version: "v1"}).tags("team/ebb"); err == nil {
		t.Error("a repository with no registry is accepted")
	}
}
