// Package testenv gives an integration test an empty real cluster, ebb's real
// programs, and ways to wait for what they do.
//
// The tests of a package share one control plane and so run one at a time.
package testenv

import (
	"context"
	"fmt"
	"os"
	"testing"

	"github.com/ebb-scheduler/ebb/test/framework/cluster"
)

// SchedulerName is the profile in manifests/examples/scheduler-config.yaml.
const SchedulerName = "ebb-scheduler"

var shared *cluster.Cluster

// Main runs a package's tests against one control plane, with the
// CustomNodeResource CRD installed. Call it from TestMain.
func Main(m *testing.M, opts cluster.Options) {
	ctx := context.Background()
	var err error
	if shared, err = cluster.Start(ctx, opts); err == nil {
		err = shared.InstallCRD(ctx)
	}
	code := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, "start the control plane:", err)
	} else {
		code = m.Run()
	}
	if shared != nil {
		shared.Stop()
	}
	os.Exit(code)
}

// An Env is one test's use of the cluster. Its methods fail the test on an error.
type Env struct {
	*cluster.Cluster
	T   testing.TB
	Ctx context.Context
	// SchedulerName is given to the pods that name no scheduler.
	SchedulerName string
}

// New returns the package's cluster, which is emptied when the test ends.
func New(t testing.TB) *Env {
	t.Cleanup(func() {
		if err := shared.Clear(context.Background()); err != nil {
			t.Errorf("empty the cluster: %v", err)
		}
	})
	return &Env{Cluster: shared, T: t, Ctx: t.Context(), SchedulerName: SchedulerName}
}

// NewCluster starts a control plane for this test alone, with the CRD installed.
func NewCluster(t testing.TB, opts cluster.Options) *Env {
	t.Helper()
	e := &Env{T: t, Ctx: t.Context(), SchedulerName: SchedulerName}
	var err error
	e.Cluster, err = cluster.Start(e.Ctx, opts)
	e.Must(err)
	t.Cleanup(e.Stop)
	e.Must(e.InstallCRD(e.Ctx))
	return e
}

// Must fails the test at once on an error.
func (e *Env) Must(err error) {
	e.T.Helper()
	if err != nil {
		e.T.Fatal(err)
	}
}

// File returns a file of the checkout, by its path from the top.
func (e *Env) File(path string) string {
	e.T.Helper()
	text, err := cluster.ReadFile(path)
	e.Must(err)
	return text
}

// Program returns the path of an up-to-date make target, such as bin/kube-scheduler.
func (e *Env) Program(target string) string {
	e.T.Helper()
	path, err := cluster.Program(e.Ctx, target)
	e.Must(err)
	return path
}

// Scheduler runs bin/kube-scheduler on a config until the test ends.
func (e *Env) Scheduler(config string, flags ...string) *cluster.Scheduler {
	e.T.Helper()
	return e.SchedulerWith(cluster.SchedulerOptions{Config: config, Flags: flags})
}

// SchedulerWith is Scheduler with every option.
func (e *Env) SchedulerWith(opts cluster.SchedulerOptions) *cluster.Scheduler {
	e.T.Helper()
	s, err := e.StartScheduler(e.Ctx, opts)
	e.Must(err)
	e.Own(s.Process)
	return s
}

// Own ends the process with the test, and shows the end of its log if the test failed.
func (e *Env) Own(p *cluster.Process) {
	e.T.Cleanup(func() {
		p.Kill()
		if e.T.Failed() {
			e.T.Log("log of a program:\n" + p.LogTail())
		}
	})
}
