//go:build linux

package release

import (
	"debug/elf"
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/ebb-scheduler/ebb/test/framework/chart"
	"github.com/ebb-scheduler/ebb/test/framework/testenv"
)

// An image is an image archive, unpacked.
type image struct {
	root   string
	tags   []string
	config struct {
		User string
		Env  []string
	}
}

func unpackImage(t *testing.T, archive string) image {
	dir := t.TempDir()
	readJSON := func(name string, into any) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = json.Unmarshal(data, into)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	run(t, dir, nil, "tar", "-xf", archive)
	var manifest []struct {
		Config           string
		RepoTags, Layers []string
	}
	readJSON("manifest.json", &manifest)
	img := image{root: t.TempDir(), tags: manifest[0].RepoTags}
	readJSON(manifest[0].Config, &struct{ Config any }{&img.config})
	for _, layer := range manifest[0].Layers {
		run(t, img.root, nil, "tar", "-xzf", filepath.Join(dir, layer))
	}
	return img
}

func TestDist(t *testing.T) {
	// This brings the programs up to date under the lock that other packages' tests share.
	e := testenv.New(t)
	e.Program("build")
	e.Program("bin/tools/helm")
	dist := t.TempDir()
	run(t, checkout(t), nil, "make", "dist", "DIST="+dist, "PLATFORMS=linux/"+runtime.GOARCH, "REPOSITORY=")
	archives, _ := filepath.Glob(filepath.Join(dist, "ebb_*_linux_"+runtime.GOARCH+".tar.gz"))
	if len(archives) != 1 {
		t.Fatalf("make dist wrote the archives %q, want one", archives)
	}
	version := strings.Split(filepath.Base(archives[0]), "_")[1]
	run(t, dist, nil, "sha256sum", "--check", "--strict", archives[0]+".sha256")
	run(t, dist, nil, "tar", "-xzf", archives[0])
	unpacked := strings.TrimSuffix(archives[0], ".tar.gz")
	run(t, unpacked, nil, "sha256sum", "--check", "--strict", "SHA256SUMS")
	img := unpackImage(t, filepath.Join(unpacked, "image.tar"))

	t.Run("every program is there, and static", func(t *testing.T) {
		e := testenv.New(t)
		commands, err := os.ReadDir(filepath.Join(checkout(t), "cmd"))
		e.Must(err)
		for _, command := range commands {
			program, err := elf.Open(filepath.Join(unpacked, "bin", command.Name()))
			e.Must(err)
			if program.Section(".interp") != nil {
				t.Errorf("%s needs a dynamic loader", command.Name())
			}
			e.Must(program.Close())
			info, err := os.Stat(filepath.Join(img.root, "usr/local/bin", command.Name()))
			if inImage := err == nil && info.Mode()&0o001 != 0; inImage == strings.HasPrefix(command.Name(), "kubectl-") {
				t.Errorf("%s can be run from the image: %t", command.Name(), inImage)
			}
		}
		if img.config.User != "65532:65532" || !slices.Contains(img.config.Env, "PATH=/usr/local/bin") {
			t.Errorf("the image's config is %+v", img.config)
		}
	})
	t.Run("the archive's scheduler binds", func(t *testing.T) {
		program := filepath.Join(unpacked, "bin/kube-scheduler")
		if output := run(t, dist, nil, program, "--version"); !strings.Contains(output, "(ebb "+version+")") {
			t.Errorf("the version is %q, want %s", output, version)
		}
		checkBinds(t, program)
	})
	t.Run("the image's scheduler replaces kubeadm's", func(t *testing.T) {
		checkKubeadm(t, img.root)
	})
	t.Run("the charts and manifests ask for the image", func(t *testing.T) {
		e := testenv.New(t)
		release := chart.InstallFrom(e, filepath.Join(unpacked, "ebb-"+strings.TrimPrefix(version, "v")+".tgz"), "")
		packaged := release.Component("scheduler").Pod.Spec.Containers[0].Image
		const inCheckout = "localhost/ebb:dev" // The plain manifests are the chart's defaults.
		if want := []string{packaged, inCheckout}; !slices.Equal(img.tags, want) {
			t.Errorf("the image has the tags %q, want %q", img.tags, want)
		}
		run(t, unpacked, nil, "grep", "-F", inCheckout, "manifests/plain/ebb.yaml")
		run(t, unpacked, nil, "grep", "-rF", inCheckout, "manifests/kubeadm/patches")
	})
}
