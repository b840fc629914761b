package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// The manifests in the checkout ask for localhost/ebb:dev.
	localRepository = "localhost/ebb"
	checkoutTag     = "dev"

	// programFolder is where the official image has kube-scheduler.
	programFolder = "/usr/local/bin"
)

// images writes an archive for each architecture that the programs' folders name, and may push them.
func (b build) images(ctx context.Context, out io.Writer, programs []string, dir, repository string) error {
	contents := map[string]tree{}
	for _, program := range programs {
		arch, ok := strings.CutPrefix(filepath.Base(filepath.Dir(program)), "linux_")
		if !ok {
			return fmt.Errorf("%s is not in a folder named linux_ARCH", program)
		}
		if contents[arch] == nil {
			contents[arch] = tree{}
		}
		if err := contents[arch].add(programFolder[1:]+"/"+filepath.Base(program), program); err != nil {
			return err
		}
	}
	tags, err := b.tags(localRepository)
	if err != nil {
		return err
	}

	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range slices.Sorted(maps.Keys(contents)) {
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := b.image(platform, contents[arch])
		if err != nil {
			return fmt.Errorf("make the image for %s: %w", platform, err)
		}
		path := filepath.Join(dir, fmt.Sprintf("ebb_%s_linux_%s_image.tar", b.version, arch))
		if err := b.save(path, image, tags); err != nil {
			return err
		}
		fmt.Fprintf(out, "Wrote %s, which loads as %s and %s\n", path, tags[0], tags[1])
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if repository == "" {
		return nil
	}
	return b.push(ctx, out, index, repository)
}

func (b build) image(platform v1.Platform, files tree) (v1.Image, error) {
	var content bytes.Buffer
	if err := files.writeTar(&content, b.time()); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	created := v1.Time{Time: b.time()}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: created,
		RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       "65532:65532", // A number, or the kubelet cannot check runAsNonRoot.
			Env:        []string{"PATH=" + programFolder},
			Entrypoint: []string{"kube-scheduler"},
			Labels: map[string]string{
				"org.opencontainers.image.title":    "ebb",
				"org.opencontainers.image.source":   "https://github.com/ebb-scheduler/ebb",
				"org.opencontainers.image.licenses": "Apache-2.0",
				"org.opencontainers.image.version":  b.version,
				"org.opencontainers.image.revision": b.revision,
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: created, CreatedBy: "make image"}})
}

// save writes an archive as `docker save` does. tarball.MultiWrite would list the tags in random order.
func (b build) save(path string, image v1.Image, tags [2]name.Tag) error {
	manifest, err := tarball.ComputeManifest(map[name.Reference]v1.Image{tags[0]: image})
	if err != nil {
		return err
	}
	entry := &manifest[0]
	entry.RepoTags = append(entry.RepoTags, tags[1].String())
	manifestJSON, manifestErr := json.Marshal(manifest)
	config, configErr := image.RawConfigFile()
	layer, layerErr := onlyLayer(image)
	if err := errors.Join(manifestErr, configErr, layerErr); err != nil {
		return err
	}
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	files := tree{"manifest.json": {data: manifestJSON}, entry.Config: {data: config}, entry.Layers[0]: {data: layer}}
	return errors.Join(files.writeTar(out, b.time()), out.Close())
}

func onlyLayer(image v1.Image) ([]byte, error) {
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	compressed, err := layers[0].Compressed()
	if err != nil {
		return nil, err
	}
	defer compressed.Close()
	return io.ReadAll(compressed)
}

// push uses the credentials of `docker login` or `podman login`.
func (b build) push(ctx context.Context, out io.Writer, index v1.ImageIndex, repository string) error {
	tags, err := b.tags(repository)
	if err != nil {
		return err
	}
	for _, tag := range tags {
		if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return fmt.Errorf("push %s: %w", tag, err)
		}
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Pushed %s and %s. For Helm:\n  --set image.repository=%s --set image.digest=%s\n", tags[0], tags[1], repository, digest)
	return nil
}

func (b build) tags(repository string) (tags [2]name.Tag, err error) {
	// Strictly, so that a name without a registry is not sent to Docker Hub.
	if _, err := name.NewRepository(repository, name.StrictValidation); err != nil {
		return tags, fmt.Errorf("the repository %q must be HOST/PATH, with no tag: %w", repository, err)
	}
	for i, tag := range []string{strings.ReplaceAll(b.version, "+", "_"), checkoutTag} {
		if tags[i], err = name.NewTag(repository + ":" + tag); err != nil {
			return tags, fmt.Errorf("the version %q cannot be a tag: %w", b.version, err)
		}
	}
	return tags, nil
}
