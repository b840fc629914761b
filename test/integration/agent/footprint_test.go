package agent

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	v1 "k8s.io/api/core/v1"
	podresourcesv1 "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/ebb-scheduler/ebb/test/fakenode"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// apiCalls returns how many calls with these verbs the API server has had for
// the resources that the agent uses.
func (r *rig) apiCalls(verbs ...string) (calls float64) {
	page, err := r.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(r.Ctx)
	r.Must(err)
	for _, resource := range []string{"customnoderesources", "nodes", "pods", "events"} {
		for _, verb := range verbs {
			calls += sumOf(string(page), "apiserver_request_total", `,resource="`+resource+`"`, `verb="`+verb+`"`)
		}
	}
	return calls
}

func (r *rig) apiWrites() float64 { return r.apiCalls("POST", "PUT", "PATCH", "APPLY", "DELETE") }

func TestSteadyNodeWritesOnlyItsHeartbeat(t *testing.T) {
	r := newRigOn(t, fakenode.Machine{NUMANodes: 2})
	web := r.typical()
	r.batchPods("a", "b")
	r.serveKubelet(&fakenode.PodResources{Allocatable: &podresourcesv1.AllocatableResourcesResponse{}})
	r.start(allPlugins)
	r.run(period)

	before := r.apiWrites()
	for i := range int64(60) {
		r.setUse(web, use{MilliCPU: 3000 + i%5*50, MemoryBytes: 18*gi + i%7<<20})
		r.run(period)
	}
	expect(r, "writes in five minutes", r.apiWrites()-before, 5)
}

// BenchmarkFootprint watches bin/ebb-agent with its default periods and every
// plugin on, on a node of 250 pods. One operation is one minute.
func BenchmarkFootprint(b *testing.B) {
	for _, name := range []string{"simulated-v2", "kernel"} {
		b.Run(name, func(b *testing.B) {
			r := newRigOn(b, fakenode.Machine{NUMANodes: 2, Systemd: true})
			kubelet := &fakenode.PodResources{Allocatable: &podresourcesv1.AllocatableResourcesResponse{CpuIds: cpuIDs(1, 15)}}
			var pods []*v1.Pod
			for i := range 250 {
				builder := objects.OnlinePod(fmt.Sprint("pod-", i), "50m", "128Mi").Container(objects.Native("10m", "32Mi"))
				if i%2 == 0 {
					builder = objects.ReclaimedPod(fmt.Sprint("pod-", i), "50", "128Mi").Container(objects.Lent("10", "32Mi"))
				}
				pods = append(pods, r.runPod(builder.With(fatten), use{MemoryBytes: 100 << 20, NUMANode: i % 2}))
				kubelet.Pods = append(kubelet.Pods, &podresourcesv1.PodResources{Namespace: "default", Name: pods[i].Name, Containers: []*podresourcesv1.ContainerResources{{Name: "c0"}, {Name: "c1"}}})
			}
			r.serveKubelet(kubelet)
			flags := r.flags(allPlugins, "--eviction-suppression-enable", "--eviction-load-enable", "--eviction-enable-rss-overuse")
			if name == "kernel" {
				flags = append(flags, "--cgroup-root="+fakenode.RealCgroups(b, pods...))
			}
			agent := r.launch(period, flags...)
			r.Eventually(func() error { return differs("lends", r.offered().Memory > 0, true) })
			<-time.After(2 * period)

			process, err := procfs.NewProc(agent.PID())
			r.Must(err)
			before, err := process.Stat()
			r.Must(err)
			writes, reads := r.apiWrites(), r.apiCalls("GET", "LIST")
			for b.Loop() {
				<-time.After(time.Minute)
				_, err := agent.get("/metrics")
				r.Must(err)
			}
			after, err := process.Stat()
			r.Must(err)
			status, err := process.NewStatus()
			r.Must(err)
			b.ReportMetric(100*(after.CPUTime()-before.CPUTime())/b.Elapsed().Seconds(), "%core")
			b.ReportMetric(float64(status.VmHWM)/(1<<20), "peak-MiB")
			b.ReportMetric((r.apiWrites()-writes)/float64(b.N), "writes/min")
			b.ReportMetric((r.apiCalls("GET", "LIST")-reads)/float64(b.N), "reads/min")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// fatten gives a pod the bulk of a real one.
func fatten(pod *v1.Pod) {
	pod.Labels = map[string]string{}
	for i := range 20 {
		key := fmt.Sprint("SETTING_", i)
		pod.Labels[fmt.Sprint("example.com/label-", i%8)] = "a-value-of-usual-length"
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, v1.EnvVar{Name: key, Value: "a value of the length of an address or two"})
	}
	for i := range 4 {
		name := fmt.Sprint("volume-", i)
		pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: name})
		pod.Spec.Containers[0].VolumeMounts = append(pod.Spec.Containers[0].VolumeMounts, v1.VolumeMount{Name: name, MountPath: "/var/lib/" + name})
	}
}
