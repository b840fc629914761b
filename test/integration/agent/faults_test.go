package agent

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/test/fakenode"
	"github.com/ebb-scheduler/ebb/test/framework/cluster"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

func (r *rig) wantNotReady(cause string) {
	r.T.Helper()
	if status, body := r.get("/healthz"); status != http.StatusServiceUnavailable || !strings.Contains(body, cause) {
		r.T.Fatalf("/healthz gives %d %q, want 503 with %q", status, body, cause)
	}
	if status, _ := r.get("/livez"); status != http.StatusOK {
		r.T.Fatalf("/livez gives %d", status)
	}
}

func (r *rig) wantReady() {
	r.T.Helper()
	if status, body := r.get("/healthz"); status != http.StatusOK {
		r.T.Fatalf("/healthz gives %d %q", status, body)
	}
}

func TestUnreadableMeminfo(t *testing.T) {
	t.Run("stops evictions at once and the heartbeat after 15 s, and the offer stays", func(t *testing.T) {
		r := newRig(t)
		a, _, _ := r.shortOfMemory()
		r.start(allPlugins, "--heartbeat-period=5s", "--reclaim-memory-threshold-percent=100")
		r.run(period)
		r.wantEvicted("a/1")
		r.finish(a)
		r.sim.SetSystem(use{MemoryBytes: 26 * gi})
		r.run(period)
		before, lastSample := r.offered(), r.clock.Now()

		// The wait for that victim ends while the last sample is still fresh.
		r.Must(r.sim.Remove("proc/meminfo"))
		r.run(15 * time.Second)
		r.wantReady()
		r.run(2 * time.Minute)
		r.wantEvicted()
		expect(r, "offer", r.offered(), before)
		expect(r, "heartbeat", r.report().Annotations[report.HeartbeatAnnotation], lastSample.Add(15*time.Second).UTC().Format(time.RFC3339))
		expect(r, "sample age", r.metric("sample_age_seconds"), 135)
		r.wantNotReady(r.sim.Path("proc/meminfo"))
		expect(r, "log lines about it", strings.Count(r.logs.String(), "proc/meminfo: no such file"), 1)

		r.sim.Mend()
		r.run(2 * period)
		r.wantReady()
		r.wantEvicted("b/1")
	})
}

func TestDamagedFilesEvictNobody(t *testing.T) {
	// The node is healthy, but close enough to every threshold that a misread figure would cross one.
	r := newRigOn(t, fakenode.Machine{NUMANodes: 2})
	r.sim.SetSystem(use{MilliCPU: 500, MemoryBytes: 2 * gi})
	web := r.runPod(objects.OnlinePod("web", "8", "32Gi"), use{MilliCPU: 3000, MemoryBytes: 18 * gi})
	batch := r.runPod(objects.ReclaimedPod("batch", "6000", "21Gi"), use{MilliCPU: 6000, MemoryBytes: 20 * gi, NUMANode: 1})
	r.start(allPlugins, "--headroom-reporter-sliding-window-time=10s", "--eviction-reclaimed-resources-threshold="+string(resources.ReclaimedMilliCPU)+"=1,"+string(resources.ReclaimedMemory)+"=1",
		"--eviction-enable-rss-overuse", "--eviction-numa-free-below-watermark-times-reclaimed-threshold=0",
		"--eviction-load-enable", "--eviction-load-metric-ring-size=1", "--eviction-load-sync-period=5s",
		"--reclaim-cpu-ceiling-margin-percent=-1", "--eviction-suppression-enable", "--eviction-suppression-max-tolerance-rate=0.6", "--eviction-suppression-min-tolerance-duration=0s")
	r.run(4 * period)

	const missing = "<missing>"
	of := r.sim.CgroupFile
	for _, fault := range []struct {
		file, content string
		required      bool
	}{
		{"proc/meminfo", "", true},
		{"proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable: 25", true},
		{"proc/meminfo", "MemTotal: 67108864 kB\nMemAvailable:\n", true},
		{"proc/meminfo", "MemTotal: 67108864 kB\n", true},
		{"proc/meminfo", "\x00\xff\n", true},
		{"proc/stat", missing, true},
		{"proc/stat", "cpu  1 2 x\n", true},
		{"proc/stat", "cpu  1 2 3\n", false},
		{"proc/stat", "cpu  0 0 0 0 0 0 0 0 0 0\n", false},
		{"proc/loadavg", "1e309 0 0\n", false},
		{"proc/loadavg", missing, false},
		{"proc/pressure/memory", "some avg10=NaN\n", false},
		{"sys/devices/system/node/node1/meminfo", "Node 1 MemTotal: 33554432 kB\nNode 1 MemFree: 4 kB\n", false},
		{of(batch, "cpu.stat"), missing, false},
		{of(batch, "memory.current"), "21", false},
		{of(batch, "memory.stat"), "anon 99999999999999999999\n", false},
		{of(web, "cpu.stat"), "usage_usec 0\n", false},
		{of(web, "memory.current"), "-1\n", false},
	} {
		t.Logf("%s holds %q", fault.file, fault.content)
		if fault.content == missing {
			r.Must(r.sim.Remove(fault.file))
		} else {
			r.Must(r.sim.Break(fault.file, fault.content))
		}
		r.run(4 * period)
		if fault.required {
			r.wantNotReady(r.sim.Path(fault.file))
		} else {
			r.wantReady()
		}
		r.sim.Mend()
		r.run(4 * period)
		r.wantReady()
		r.wantEvicted()
		r.wantTaints()
	}

	// The thresholds are as close as claimed.
	r.setUse(web, use{MilliCPU: 3500, MemoryBytes: 18 * gi})
	r.run(4 * period)
	r.wantEvicted("batch/30")
}

func TestWrongCgroupRootIsNamed(t *testing.T) {
	r := newRig(t)
	r.typical()
	r.start("--cgroup-root=" + r.sim.Path("sys"))
	r.run(period)
	r.wantNotReady(r.sim.Path("sys/memory/kubepods"))
	r.wantOffer(-1, -1)
}

func TestOptionalInputsCostOneLogLineEach(t *testing.T) {
	r := newRig(t)
	r.typical()
	r.Must(r.sim.Remove("proc/pressure/memory"))
	r.start("--sys-root=" + r.sim.Path("absent"))
	r.run(4 * period)
	r.wantOffer(typicalCPU, typicalMemory)
	for _, input := range []string{"memory pressure of the node", "memory of NUMA nodes", "NUMA topology", "kubelet's pod resources", "kubelet's configuration"} {
		expect(r, "log lines about the "+input, strings.Count(r.logs.String(), input), 1)
	}
}

func TestClockJumpsEvictNobody(t *testing.T) {
	r := newRig(t)
	r.runPod(objects.OnlinePod("web", "15", "1Gi"), use{MilliCPU: 15000})
	r.runPod(objects.ReclaimedPod("batch", "9000", "1Gi"), use{MilliCPU: 1000})
	r.start(allPlugins, "--eviction-suppression-enable")
	// Two rules would fire if five minutes had really passed.
	for _, jump := range []time.Duration{time.Hour, -2 * time.Hour, time.Hour} {
		r.run(3 * period)
		r.clock.Step(jump)
	}
	r.run(3 * period)
	r.wantEvicted()
	r.wantReady()
}

func TestAPIServerAway(t *testing.T) {
	r := newRig(t)
	web := r.typical()
	batch := r.runPod(objects.ReclaimedPod("batch", "1000", "50Gi"), use{MemoryBytes: gi})
	r.start(allPlugins)
	r.run(period)

	// A shortage comes and goes while nothing can be evicted.
	r.KillAPIServer()
	r.setUse(batch, use{MemoryBytes: 42 * gi})
	r.step(period)
	r.setUse(batch, use{MemoryBytes: gi})
	r.setUse(web, use{MilliCPU: 5000, MemoryBytes: 18 * gi})
	r.step(period)
	r.wantReady()
	r.Must(r.StartAPIServer(r.Ctx))

	r.runUntil(func() error { return differs("offer", r.offered(), lent{typicalCPU - 2000, typicalMemory}) })
	r.run(time.Minute)
	r.wantEvicted()
	expect(r, "failed evictions", r.metric("evictions_total", `result="failed"`), 1)
}

func TestMissingCRDIsNamedAndWaitedFor(t *testing.T) {
	r := newRig(t)
	bare, err := cluster.Start(r.Ctx, cluster.Options{})
	r.Must(err)
	t.Cleanup(bare.Stop)
	r.Cluster = bare
	r.AddNode(nodeName, objects.Native("16", "64Gi"))
	r.typical()
	r.runPod(objects.ReclaimedPod("batch", "1000", "50Gi"), use{MemoryBytes: 42 * gi})
	r.start(allPlugins)
	r.run(period)
	expect(r, "the log says why", strings.Contains(r.logs.String(), "its CRD is not installed"), true)
	r.wantEvicted("batch/1")

	r.Must(r.InstallCRD(r.Ctx))
	r.runUntil(func() error { return differs("offer", r.offered(), lent{typicalCPU, typicalMemory}) })
	r.wantTaints(memoryTaint)
}

func TestSilentNodeStopsLending(t *testing.T) {
	t.Run("five minutes after its agent stops, a node takes ordinary pods only", func(t *testing.T) {
		r := newRig(t)
		r.Scheduler(r.File(schedulerConfig))
		// The agent runs in the past, so that its last heartbeat expires in a moment.
		const moment = 8 * time.Second
		expiry := time.Now().Add(moment)
		r.clock.SetTime(expiry.Add(-5*time.Minute - period))
		r.start()
		r.run(period)
		r.stopAgent()
		early := r.AddPod(objects.ReclaimedPod("early", "100", "100Mi"))
		r.WaitBound(early)

		<-time.After(time.Until(expiry))
		late := r.AddPod(objects.ReclaimedPod("late", "100", "100Mi"))
		r.WaitRejected(late, "heartbeat")
		r.WaitBound(r.AddPod(objects.OnlinePod("ordinary", "1", "1Gi")))
		r.wantEvicted()

		r.clock.SetTime(time.Now())
		r.start()
		r.run(period)
		r.WaitBound(late)
	})
}
