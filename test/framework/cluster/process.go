package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	startTimeout = 3 * time.Minute
	stopTimeout  = 15 * time.Second
)

// A Process is a running program whose output goes to a file.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
}

// StartProcess runs a program in dir, and keeps its log there under name.
func StartProcess(dir, name, program string, args ...string) (*Process, error) {
	return startProcess(dir, name, nil, program, args...)
}

// startProcess adds env, as NAME=value, to the environment that the program inherits.
func startProcess(dir, name string, env []string, program string, args ...string) (*Process, error) {
	log, err := os.CreateTemp(dir, name+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = append(cmd.Environ(), env...)
	cmd.SysProcAttr = childAttributes()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p := &Process{name: name, logPath: filepath.Clean(log.Name()), cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ExitCode tells.
		close(p.exited)
	}()
	return p, nil
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitCode waits for the process to end.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Stop asks the process to end, and kills it if it does not.
func (p *Process) Stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Kill ends the process as a crash would.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// Log returns the output so far.
func (p *Process) Log() string {
	data, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

// LogTail returns the end of the output, for an error message.
func (p *Process) LogTail() string {
	lines := strings.Split(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "\n")
}

// WaitUntil polls ready until it returns no error, and gives up if the process ends.
func (p *Process) WaitUntil(ctx context.Context, ready func(context.Context) error) error {
	var notReady error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		select {
		case <-p.exited:
			return false, fmt.Errorf("exit code %d", p.ExitCode())
		default:
			notReady = ready(ctx)
			return notReady == nil, nil
		}
	})
	if err != nil {
		return fmt.Errorf("%s did not become ready: %w (last check: %v)\n%s", p.name, err, notReady, p.LogTail())
	}
	return nil
}

// FreePort returns a loopback port that was free just now.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
