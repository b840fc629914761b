package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
	v1 "k8s.io/api/core/v1"

	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/test/fakenode"
	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

// startRuntime serves NRI with the library that containerd and CRI-O use.
func (r *rig) startRuntime(socket string) *adaptation.Adaptation {
	synchronize := func(ctx context.Context, plugin adaptation.SyncCB) error {
		_, err := plugin(ctx, nil, nil)
		return err
	}
	update := func(context.Context, []*api.ContainerUpdate) ([]*api.ContainerUpdate, error) {
		r.T.Error("the agent has asked for an update, which can deadlock containerd")
		return nil, nil
	}
	runtime, err := adaptation.New("test", "1", synchronize, update,
		adaptation.WithSocketPath(socket), adaptation.WithPluginPath(r.T.TempDir()), adaptation.WithPluginConfigPath(r.T.TempDir()))
	r.Must(err)
	r.Must(runtime.Start())
	r.T.Cleanup(runtime.Stop)
	return runtime
}

func TestNRI(t *testing.T) {
	r := newRigOn(t, fakenode.Machine{Systemd: true})
	socket := r.sim.Path("nri.sock")
	warns := func() bool {
		return strings.Contains(r.report().Annotations[report.WarningsAnnotation], string(report.NoNRI))
	}

	// Without a socket the node lends.
	r.start("--nri-socket=" + socket)
	r.runUntil(func() error { return differs("logged", strings.Contains(r.logs.String(), "nri.sock"), true) })
	expect(r, "warns", warns(), true)
	expect(r, "reasons", r.terms().Withheld, nil)

	// With one that nobody serves it does not, after a minute.
	r.Must(os.WriteFile(socket, nil, 0o600))
	r.runUntil(func() error {
		return differs("reasons", r.terms().Withheld, []report.WithholdReason{report.NRINotConnected})
	})

	runtime := r.startRuntime(socket)
	r.runUntil(func() error {
		return errors.Join(differs("warns", warns(), false), differs("reasons", r.terms().Withheld, nil))
	})
	create := func(sandbox *api.PodSandbox) error {
		_, err := runtime.CreateContainer(r.Ctx, &api.CreateContainerRequest{Pod: sandbox, Container: &api.Container{Id: "abc", Name: "c1"}})
		return err
	}
	sandbox := func(pod *v1.Pod, source string) *api.PodSandbox {
		annotations := map[string]string{"kubernetes.io/config.source": source}
		maps.Copy(annotations, pod.Annotations)
		return &api.PodSandbox{Namespace: pod.Namespace, Name: pod.Name, Uid: string(pod.UID), Annotations: annotations}
	}
	builder := objects.ReclaimedPod("batch", "1500", "1Gi").Container(objects.Lent("500", "512Mi")).On(nodeName)
	r.Eventually(func() error {
		return differs("an unseen pod is held back", strings.Contains(fmt.Sprint(create(sandbox(builder.Obj(), "api"))), "ebb has not seen this pod yet"), true)
	})
	r.Must(errors.Join(create(sandbox(builder.Obj(), "file")), create(sandbox(objects.Pod("online").Obj(), "api"))))

	pod := r.AddPod(builder)
	r.setUse(pod, use{})
	r.catchUp()
	r.Must(errors.Join(create(sandbox(pod, "api")), r.sim.AddContainer(pod, "abc")))
	container := &api.Container{Id: "abc", Name: "c1"}
	r.Must(runtime.StartContainer(r.Ctx, &api.StartContainerRequest{Pod: sandbox(pod, "api"), Container: container}))
	limit := r.sim.ContainerFile(pod, "abc", "memory.max")
	expect(r, "the container's limit", r.file(limit), "536870912")
	expect(r, "the pod's limit", r.cgroupFile(pod, "memory.max"), "1610612736")
	expect(r, "limited containers", r.metric("nri_containers_total", `result="limited"`), 1)

	r.Must(r.sim.Break(limit, "max\n"))
	r.Must(runtime.PostUpdateContainer(r.Ctx, &api.PostUpdateContainerRequest{Pod: sandbox(pod, "api"), Container: container}))
	expect(r, "the container's limit after an update", r.file(limit), "536870912")

	// A fault does not fail the start.
	r.Must(runtime.StartContainer(r.Ctx, &api.StartContainerRequest{Pod: sandbox(pod, "api"), Container: &api.Container{Id: "missing", Name: "c0"}}))
	expect(r, "failures", r.metric("nri_containers_total", `result="failed"`), 1)
}
