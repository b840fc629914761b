// Package nri has the container runtime wait, before a reclaimed container's first
// instruction, until its limits are written. It speaks the Node Resource Interface.
package nri

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/containerd/nri/pkg/api"
	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/ebb-scheduler/ebb/internal/agent/collect"
	"github.com/ebb-scheduler/ebb/internal/agent/isolation"
	"github.com/ebb-scheduler/ebb/internal/agent/sample"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
)

// errUnseen fails a container's creation, which the kubelet tries again. A failed start could end the pod.
var errUnseen = errors.New("ebb has not seen this pod yet")

// writeTimeout is half of the time after which the runtime drops a plugin. A memory limit below a pod's use is slow to write.
const writeTimeout = time.Second

// A Handler answers the runtime, which calls its plugins under one lock. So it calls no server: a delay would hold up online pods too.
type Handler struct {
	Watch      *collect.Watch
	Classifier qos.Classifier
	Enforcer   *isolation.Enforcer
	// Containers counts by result.
	Containers *prometheus.CounterVec
}

func (h *Handler) pod(sandbox *api.PodSandbox) *v1.Pod {
	return h.Watch.Pod(sandbox.GetNamespace(), sandbox.GetName(), types.UID(sandbox.GetUid()))
}

// CreateContainer holds back a reclaimed pod whose limits are not known yet: the runtime is not told of extended resources.
func (h *Handler) CreateContainer(_ context.Context, sandbox *api.PodSandbox, _ *api.Container) (*api.ContainerAdjustment, []*api.ContainerUpdate, error) {
	annotated := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: sandbox.GetAnnotations()}}
	if h.pod(sandbox) == nil && annotated.Annotations["kubernetes.io/config.source"] == "api" && h.Classifier.BoundLevel(annotated) == qos.Reclaimed {
		h.Containers.WithLabelValues("refused").Inc()
		return nil, nil, errUnseen
	}
	return nil, nil, nil
}

// StartContainer comes after the container's cgroup is made, and before its program runs.
func (h *Handler) StartContainer(ctx context.Context, sandbox *api.PodSandbox, container *api.Container) error {
	h.Containers.WithLabelValues(h.limit(ctx, sandbox, container)).Inc()
	return nil
}

// PostUpdateContainer restores the limits that systemd erases with an update, such as the CPU manager's.
func (h *Handler) PostUpdateContainer(ctx context.Context, sandbox *api.PodSandbox, container *api.Container) error {
	h.limit(ctx, sandbox, container)
	return nil
}

func (h *Handler) limit(ctx context.Context, sandbox *api.PodSandbox, container *api.Container) (result string) {
	object := h.pod(sandbox)
	if object == nil {
		return "skipped"
	}
	pod := sample.Describe(object, h.Classifier)
	if !isolation.IsLimited(pod) {
		return "skipped"
	}
	done := make(chan error, 1)
	go func() { done <- h.Enforcer.LimitContainer(ctx, pod, container.GetId(), container.GetName()) }()
	var err error
	select {
	case err = <-done:
	case <-time.After(writeTimeout):
		err = fmt.Errorf("the cgroups of pod %s take long to write", klog.KObj(pod))
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not limit a container before its start")
		return "failed"
	}
	return "limited"
}
