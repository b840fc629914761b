package e2e

import (
	"errors"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/internal/model/report"
)

func batchYieldsCPU(n *node) {
	pod := n.start(batch("batch", "500m", "64Mi", "cpu=1"))
	n.start(service("web", "3", "64Mi", "wait=/go/web", "cpu=3"))
	n.eventually(func() error {
		return differs("quota beside an idle service", n.cgroup(pod, "cpu.max", "cpu.idle"), "50000 100000,1")
	})

	start := time.Now()
	n.sh("touch /go/web")
	var first time.Duration
	n.eventually(func() error {
		quota := n.cgroup(pod, "cpu.max")
		if first == 0 && quota != "50000 100000" {
			first = time.Since(start)
		}
		return differs("quota beside a busy service", quota, "5000 100000")
	})
	n.T.Logf("the batch pod was throttled after %.1f s, and down to a tenth after %.1f s", first.Seconds(), time.Since(start).Seconds())
	expect(n, "it is still running", n.Current(pod).DeletionTimestamp, nil)
}

func serviceForbidsLending(n *node) {
	n.start(batch("batch", "100m", "64Mi"))
	removed := n.removals()
	n.start(service("alone", "100m", "64Mi").Annotation(report.LendAnnotation, "false"))
	n.eventually(func() error {
		return errors.Join(differs("removed pods", len(removed()), 1),
			differs("withheld", strings.Contains(n.report().Annotations[report.TermsAnnotation], string(report.ForbiddenByPod)), true))
	})
	n.disruption(removed()[0])
}
