package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/ebb-scheduler/ebb/test/framework/vm"
)

// hogImage is the sandbox and every workload. It also stands in for the examples' images, as the guest has no network.
const hogImage = "localhost/hog:e2e"

var imageNames = []string{hogImage, "docker.io/library/busybox:stable", "docker.io/library/nginx:stable", "docker.io/library/memcached:1.6"}

// writeFiles returns the folder that the guest has at /mnt.
func (n *node) writeFiles(debian vm.Debian, runtime string) string {
	dir := filepath.Join(n.Dir, "files")
	n.Must(os.CopyFS(dir, os.DirFS("testdata")))
	if runtime != "" {
		n.Must(os.CopyFS(filepath.Join(dir, "bin"), os.DirFS(n.Program(runtime))))
	}
	kubeconfig, err := n.WriteKubeconfigVia("https://"+vm.ServiceIP, "kubelet", &clientcmdapi.AuthInfo{Token: n.Config.BearerToken})
	n.Must(err)
	n.Must(os.MkdirAll(filepath.Join(dir, "bin"), 0o755))
	for name, content := range map[string][]byte{
		"bin/kubelet":       n.read(n.Program("bin/test/kubelet")),
		"bin/device-plugin": n.read(n.Program("bin/test/device-plugin")),
		"ebb.tar":           n.read(n.Program("bin/test/image.tar")),
		"hog.tar":           n.hogImage(debian),
		"kubeconfig":        n.read(kubeconfig),
	} {
		n.Must(os.WriteFile(filepath.Join(dir, name), content, 0o755))
	}
	return dir
}

func (n *node) read(path string) []byte {
	content, err := os.ReadFile(path)
	n.Must(err)
	return content
}

// hogImage returns an image in the format of `docker save`.
func (n *node) hogImage(debian vm.Debian) []byte {
	// With the guest's /usr mounted, the links to it let the guest's programs run too.
	layer := n.archive(map[string][]byte{"bin/hog": n.read(n.Program("bin/test/hog")), "bin/busybox": n.read(debian.Busybox())},
		map[string]string{"bin/sh": "busybox", "bin/sleep": "busybox", "lib": "usr/lib", "lib64": "usr/lib64"})
	names, err := json.Marshal(imageNames)
	n.Must(err)
	return n.archive(map[string][]byte{
		"layer.tar":     layer,
		"manifest.json": fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": %s, "Layers": ["layer.tar"]}]`, names),
		"config.json": fmt.Appendf(nil, `{"os": "linux", "architecture": "amd64", "config": {"Entrypoint": ["/bin/hog"], "Env": ["PATH=/bin"]},
			"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, sha256.Sum256(layer)),
	}, nil)
}

func (n *node) archive(files map[string][]byte, links map[string]string) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for name, content := range files {
		n.Must(w.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		_, err := w.Write(content)
		n.Must(err)
	}
	for name, target := range links {
		n.Must(w.WriteHeader(&tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}))
	}
	n.Must(w.Close())
	return archive.Bytes()
}
