// Package vm boots a Debian guest in QEMU. The guest reaches nothing but one address on the host's loopback.
package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// suite has Linux 6.12, whose image needs no initrd, systemd 257 and containerd 1.7.
const suite = "trixie"

var packages = []string{
	"systemd", "systemd-sysv", "dbus", "udev", "kmod", "iproute2", "iptables", "mount", "procps", "dropbear-bin", "busybox-static",
	"linux-image-cloud-amd64", "tiny-initramfs", "containerd", "runc", "containernetworking-plugins", "openjdk-21-jre-headless",
}

// Missing says what this machine lacks to run a guest, or returns nil.
func Missing() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return errors.New("the guest needs a linux/amd64 host")
	}
	var missing []string
	for program, pkg := range map[string]string{
		"qemu-system-x86_64": "qemu-system-x86", "mmdebstrap": "mmdebstrap", "mke2fs": "e2fsprogs", "fakeroot": "fakeroot", "socat": "socat",
	} {
		if _, err := exec.LookPath(program); err != nil {
			missing = append(missing, pkg)
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		return fmt.Errorf("programs are missing from PATH; on Debian or Ubuntu, run: apt-get install debian-archive-keyring %s", strings.Join(missing, " "))
	}
	return nil
}

// Debian is the folder of a guest's disk and kernel.
type Debian string

// Busybox is the path of a static busybox.
func (d Debian) Busybox() string { return filepath.Join(string(d), "busybox") }

// FetchDebian returns the system from the user's cache, and first builds it if it is not there.
func FetchDebian(ctx context.Context) (Debian, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "ebb-e2e", fmt.Sprintf("%s-%.6x", suite, sha256.Sum256([]byte(strings.Join(packages, ",")))))
	if _, err := os.Stat(dir); err == nil {
		return Debian(dir), nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)

	err = run(ctx, partial, "mmdebstrap", "--variant=essential", "--include="+strings.Join(packages, ","),
		"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=force-unsafe-io", suite, "root.tar")
	if err != nil {
		return "", err
	}
	// Under fakeroot the files keep their owners, whoever runs this.
	err = run(ctx, partial, "fakeroot", "sh", "-ec", `mkdir root; tar -C root -xf root.tar; cp root/boot/vmlinuz-* kernel; cp root/usr/bin/busybox .
		mke2fs -q -t ext4 -d root disk 8G; rm -rf root root.tar`)
	if err != nil {
		return "", err
	}
	return Debian(dir), os.Rename(partial, dir)
}

func run(ctx context.Context, dir, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output[max(0, len(output)-4000):])
	}
	return nil
}
