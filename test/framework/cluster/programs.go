package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Root returns the checkout's top folder, at or above the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the working directory is not in ebb's checkout")
}

var built sync.Map // make target → path

// UsePrograms has Program take these targets from a copy of bin, as they are.
func UsePrograms(dir string, targets ...string) {
	for _, target := range targets {
		built.Store(target, filepath.Join(dir, strings.TrimPrefix(target, "bin/")))
	}
}

// Program brings a make target such as bin/kube-scheduler up to date, once in
// this process, and returns its path. So a plain `go test` never runs a stale program.
//
// With EBB_RACE set, ebb's own programs are built with the race detector.
func Program(ctx context.Context, target string) (string, error) {
	if dir, name := filepath.Split(target); dir == "bin/" && os.Getenv("EBB_RACE") != "" {
		target = "bin/race/" + name
	}
	if path, ok := built.Load(target); ok {
		return path.(string), nil
	}
	root, err := Root()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Join(root, "bin"), 0o755); err != nil {
		return "", err
	}
	// Test packages run side by side, and must not link the same file at once.
	unlock, err := lockedfile.MutexAt(filepath.Join(root, "bin", ".lock")).Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	if output, err := exec.CommandContext(ctx, "make", "-C", root, target).CombinedOutput(); err != nil {
		return "", fmt.Errorf("make %s: %w\n%s", target, err, output)
	}
	path := filepath.Join(root, target)
	built.Store(target, path)
	return path, nil
}
