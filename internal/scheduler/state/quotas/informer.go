package quotas

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/utils/clock"

	"github.com/ebb-scheduler/ebb/internal/kube"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/policy/gang"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
)

// Sources are what a Ledger follows. Their informers must not have started.
type Sources struct {
	Client     dynamic.Interface
	Informers  informers.SharedInformerFactory
	Reports    *reports.Source
	Quorum     func(gang.Key) gang.Quorum
	Classifier qos.Classifier
	Clock      clock.PassiveClock
	// Warn is told of an ElasticQuota that does not apply as it is written, perhaps more than once.
	Warn func(quota *v1.ObjectReference, reason, message string)
}

// An Informer keeps a Ledger current.
type Informer struct {
	*Ledger
	quotas cache.SharedIndexInformer
	synced []cache.DoneChecker
}

// NewInformer returns one whose ledger knows no ElasticQuota until it runs.
func NewInformer(s Sources) *Informer {
	pods, nodes := s.Informers.Core().V1().Pods(), s.Informers.Core().V1().Nodes()
	l := newLedger(s.Clock, s.Classifier, pods.Lister(), s.Reports, s.Reports.TrackChanges(), s.Quorum)
	i := &Informer{Ledger: l, quotas: kube.NewCRDInformer(s.Client, sharing.Resource, func(bool) {})}
	utilruntime.Must(i.quotas.SetTransform(kube.Parsing(sharing.NewHistory().Parse))) // It fails only on an informer that has started.

	put := func(object any) {
		quota := object.(*sharing.Quota)
		warnOf(l.setQuota(quota.Namespace, quota.Name, quota), s.Warn)
	}
	i.follow(i.quotas, cache.ResourceEventHandlerFuncs{
		AddFunc: put, UpdateFunc: func(_, object any) { put(object) },
		DeleteFunc: byName(func(name cache.ObjectName) { warnOf(l.setQuota(name.Namespace, name.Name, nil), s.Warn) }),
	})
	i.follow(pods.Informer(), cache.ResourceEventHandlerFuncs{
		AddFunc: l.podChanged, DeleteFunc: l.podChanged,
		UpdateFunc: func(before, after any) {
			if before.(*v1.Pod).UID != after.(*v1.Pod).UID {
				l.podChanged(before)
			}
			l.podChanged(after)
		},
	})
	i.follow(nodes.Informer(), cache.ResourceEventHandlerFuncs{
		AddFunc:    byName(func(name cache.ObjectName) { l.setNode(name.Name, true) }),
		DeleteFunc: byName(func(name cache.ObjectName) { l.setNode(name.Name, false) }),
	})
	i.synced = append(i.synced, s.Reports.Synced()...)
	return i
}

func (i *Informer) follow(informer cache.SharedIndexInformer, handler cache.ResourceEventHandlerFuncs) {
	registration, err := informer.AddEventHandler(handler)
	utilruntime.Must(err) // It fails only on an informer that has stopped.
	i.synced = append(i.synced, registration.HasSyncedChecker())
}

func byName(handle func(cache.ObjectName)) func(any) {
	return func(object any) {
		if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
			handle(name)
		}
	}
}

func (l *Ledger) podChanged(object any) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if pod, ok := object.(*v1.Pod); ok {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.refresh(pod)
	}
}

// warnOf takes the quotas of one namespace.
func warnOf(quotas []*sharing.Quota, warn func(*v1.ObjectReference, string, string)) {
	applied := sharing.NewQuotas(quotas)
	for _, quota := range quotas {
		ref := &v1.ObjectReference{
			APIVersion: sharing.Resource.GroupVersion().String(), Kind: "ElasticQuota", Namespace: quota.Namespace, Name: quota.Name, UID: quota.UID,
			ResourceVersion: quota.ResourceVersion, // Or the recorder would take a new fault for a repetition of the last.
		}
		if oldest := applied.Of(quota.Namespace); oldest != quota {
			warn(ref, "QuotaIgnored", fmt.Sprintf("Only the oldest ElasticQuota of a namespace applies, which is %s", oldest.Name))
		} else if len(quota.UnknownIn) > 0 {
			warn(ref, "InvalidQuota", fmt.Sprintf("The namespace's pods wait until this is corrected. There is no record of this quota's last valid min, "+
				"so other namespaces cannot preempt pods to get their own guaranteed min: %.400s", quota.Err))
		} else if quota.Err != nil {
			warn(ref, "InvalidQuota", fmt.Sprintf("The namespace's pods wait until this is corrected: %.400s", quota.Err))
		}
	}
}

// Run follows the ElasticQuotas, and serves the namespaces' metrics, until ctx ends.
func (i *Informer) Run(ctx context.Context) {
	// Only what-if runs have several ledgers in a process, and nothing scrapes those.
	if registerer := legacyregistry.Registerer(); registerer.Register(collector{i}) == nil {
		defer registerer.Unregister(collector{i})
	}
	i.quotas.RunWithContext(ctx)
}

// Synced are done once every ElasticQuota, pod, node and report is counted.
func (i *Informer) Synced() []cache.DoneChecker { return i.synced }
