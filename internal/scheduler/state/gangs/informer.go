package gangs

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/kube"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
)

// NewManager returns a manager that knows no PodGroup until it runs. The pod informer must not have started.
func NewManager(ctx context.Context, scheduler Scheduler, pods coreinformers.PodInformer, client dynamic.Interface, clk clock.WithDelayedExecution) *Manager {
	registerMetrics()
	m := newManager(ctx, pods.Lister(), clk)
	m.scheduler, m.groups = scheduler, kube.NewCRDInformer(client, gang.Resource, m.setCRDInstalled)
	put := func(object any) {
		group := object.(*gang.Group)
		m.update(func() { m.setGroup(group.Key(), group) })
	}
	// None of these calls fails on an informer that has not stopped or started.
	utilruntime.Must(m.groups.SetTransform(kube.Parsing(gang.Parse)))
	groupHandler, groupErr := m.groups.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    put,
		UpdateFunc: func(_, object any) { put(object) },
		DeleteFunc: func(object any) {
			if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
				m.update(func() { m.setGroup(name.AsNamespacedName(), nil) })
			}
		},
	})
	podHandler, podErr := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    m.podChanged,
		UpdateFunc: func(before, after any) { m.podChanged(before); m.podChanged(after) },
		DeleteFunc: m.podChanged,
	})
	utilruntime.Must(errors.Join(groupErr, podErr))

	m.synced = []cache.DoneChecker{groupHandler.HasSyncedChecker(), podHandler.HasSyncedChecker()}
	return m
}

// Run follows the PodGroups until ctx ends.
func (m *Manager) Run(ctx context.Context) { m.groups.RunWithContext(ctx) }

// Synced are done once every PodGroup and member is counted.
func (m *Manager) Synced() []cache.DoneChecker { return m.synced }

func (m *Manager) podChanged(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if pod, ok := object.(*v1.Pod); ok {
		if _, isMember := gang.KeyOf(pod); isMember {
			m.update(func() { m.refresh(pod) })
		}
	}
}

func (m *Manager) setCRDInstalled(installed bool) {
	m.update(func() {
		m.crdMissing = !installed
		for _, g := range m.records {
			m.activate(g.pending()...) // For their message.
		}
	})
}
