package vm

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
)

const (
	// ServiceIP is where the guest reaches Options.Forward, on port 443.
	ServiceIP = "10.0.2.97"
	// commandTimeout is far above what any command takes under emulation.
	commandTimeout = 5 * time.Minute
)

// Options describe a guest. It has 4 CPUs and 4 GiB, on two NUMA nodes.
type Options struct {
	Debian Debian
	// Dir takes its logs and its second disk.
	Dir string
	// Files is a folder that the guest has at /mnt. Its program "init" is run in place of
	// systemd. That must start an SSH server for the key which Boot adds as "authorized_keys".
	Files string
	// Forward is an address on the host's loopback.
	Forward string
}

// A Guest is a running QEMU. What it writes to its disks is lost when it stops.
type Guest struct {
	*cluster.Process
	// Emulated is set if it runs without KVM.
	Emulated bool
	client   *ssh.Client
}

// hasKVM also asks for the CPU's support: some sandboxes have a /dev/kvm that cannot boot an ordinary kernel.
func hasKVM() bool {
	cpus, _ := os.ReadFile("/proc/cpuinfo") // Without it, the guest is emulated.
	return unix.Access("/dev/kvm", unix.R_OK|unix.W_OK) == nil && regexp.MustCompile(`\b(vmx|svm)\b`).Match(cpus)
}

// Boot returns a guest that takes commands. The caller must Kill it.
func Boot(ctx context.Context, opts Options) (*Guest, error) {
	signer, err := writeKey(filepath.Join(opts.Files, "authorized_keys"))
	if err != nil {
		return nil, err
	}
	if err := run(ctx, opts.Dir, "mke2fs", "-q", "-t", "ext4", "-d", opts.Files, "files.img", "2G"); err != nil {
		return nil, err
	}
	port, err := cluster.FreePort()
	if err != nil {
		return nil, err
	}

	g := &Guest{Emulated: !hasKVM()}
	machine := []string{"-accel", "kvm", "-cpu", "host"}
	if g.Emulated {
		machine = []string{"-accel", "tcg,thread=multi,tb-size=1024", "-cpu", "Nehalem"} // Emulated vector instructions are slow.
	}
	g.Process, err = cluster.StartProcess(opts.Dir, "qemu", "qemu-system-x86_64", append(machine,
		"-machine", "q35", "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
		"-smp", "4,sockets=2,cores=2", "-m", "4G",
		"-object", "memory-backend-ram,id=m0,size=2G", "-numa", "node,nodeid=0,cpus=0-1,memdev=m0",
		"-object", "memory-backend-ram,id=m1,size=2G", "-numa", "node,nodeid=1,cpus=2-3,memdev=m1",
		"-kernel", filepath.Join(string(opts.Debian), "kernel"),
		"-append", `root=/dev/nvme0n1 rw rootwait console=ttyS0 net.ifnames=0 mitigations=off panic=-1 loglevel=4 systemd.show_status=error `+
			`init=/bin/sh -- -c "/sbin/modprobe -a virtio_pci virtio_blk; mount -t devtmpfs dev /dev; mount -r -t ext4 /dev/vda /mnt; exec sh /mnt/init"`,
		// Without an initrd, NVMe is the only disk that the kernel knows.
		"-drive", "if=none,id=root,format=raw,snapshot=on,file="+filepath.Join(string(opts.Debian), "disk"), "-device", "nvme,serial=root,drive=root",
		"-drive", "if=none,id=files,format=raw,file=files.img", "-device", "virtio-blk-pci,drive=files",
		"-netdev", fmt.Sprintf("user,id=net,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:%s-:22,guestfwd=tcp:%s:443-cmd:socat - TCP:%s", port, ServiceIP, opts.Forward),
		"-device", "virtio-net-pci,netdev=net,romfile=")...)
	if err != nil {
		return nil, err
	}
	err = g.WaitUntil(ctx, func(context.Context) (err error) {
		g.client, err = dial("127.0.0.1:"+port, signer)
		return err
	})
	if err != nil {
		g.Kill()
		return nil, err
	}
	return g, nil
}

func writeKey(path string) (ssh.Signer, error) {
	_, key, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, err
	}
	return signer, os.WriteFile(path, ssh.MarshalAuthorizedKey(signer.PublicKey()), 0o600)
}

// dial has a deadline of its own, as QEMU accepts connections before the guest listens.
func dial(address string, signer ssh.Signer) (*ssh.Client, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	defer time.AfterFunc(10*time.Second, func() { _ = conn.Close() }).Stop() // The handshake then fails.
	// The guest makes a new host key at each boot.
	config := &ssh.ClientConfig{User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	session, channels, requests, err := ssh.NewClientConn(conn, address, config)
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(session, channels, requests), nil
}

// Run runs a shell script as root, and returns its output.
func (g *Guest) Run(script string) (string, error) {
	type result struct {
		output []byte
		err    error
	}
	done := make(chan result, 1)
	go func() {
		var r result
		session, err := g.client.NewSession()
		if r.err = err; err == nil {
			defer session.Close()
			r.output, r.err = session.CombinedOutput("set -e; " + script)
		}
		done <- r
	}()
	select {
	case r := <-done:
		if r.err != nil {
			return "", fmt.Errorf("%s: %w\n%s", script, r.err, r.output)
		}
		return strings.TrimSpace(string(r.output)), nil
	case <-g.Exited():
		return "", fmt.Errorf("%s: the guest has stopped:\n%s", script, g.LogTail())
	case <-time.After(commandTimeout):
		return "", fmt.Errorf("%s: no answer in %s", script, commandTimeout)
	}
}
