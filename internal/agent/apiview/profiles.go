package apiview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/ebb-scheduler/ebb/internal/baseline"
)

const refreshPeriod = 30 * time.Second

// Profiles holds the ServiceProfileDescriptors that the node's pods name. It
// fetches them one by one: a watch would bring every node all of the cluster's.
type Profiles struct {
	client dynamic.NamespaceableResourceInterface

	mu     sync.Mutex
	copies map[types.NamespacedName]profileCopy
}

type profileCopy struct {
	// spd is nil if there is no such SPD, or no such kind.
	spd     *baseline.SPD
	fetched time.Time
}

// NewProfiles returns Profiles that know nothing until Refresh.
func NewProfiles(client dynamic.Interface) *Profiles {
	resource := schema.GroupVersionResource{Group: "workload.katalyst.kubewharf.io", Version: "v1alpha1", Resource: "serviceprofiledescriptors"}
	return &Profiles{client: client.Resource(resource), copies: map[types.NamespacedName]profileCopy{}}
}

// profileOf returns false for a pod whose annotation cannot name an SPD.
func profileOf(pod *v1.Pod) (types.NamespacedName, bool) {
	name := baseline.SPDName(pod)
	return types.NamespacedName{Namespace: pod.Namespace, Name: name}, name != "" && len(validation.IsDNS1123Subdomain(name)) == 0
}

// Baseline answers from the last copy of the pod's SPD.
func (p *Profiles) Baseline(pod *v1.Pod) baseline.Answer {
	key, named := profileOf(pod)
	if !named {
		return baseline.No
	}
	known, ok := p.lookup(key)
	if !ok {
		return baseline.Unknown
	}
	return known.spd.Covers(pod)
}

func (p *Profiles) lookup(key types.NamespacedName) (profileCopy, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known, ok := p.copies[key]
	return known, ok
}

// Refresh fetches the SPDs of pods that are missing or due, and drops all
// others. One that cannot be fetched keeps its last copy.
func (p *Profiles) Refresh(ctx context.Context, pods []*v1.Pod, now time.Time) error {
	var firstErr error
	wanted := sets.New[types.NamespacedName]()
	for _, pod := range pods {
		key, named := profileOf(pod)
		if !named || wanted.Has(key) {
			continue
		}
		wanted.Insert(key)
		if known, ok := p.lookup(key); ok && now.Sub(known.fetched).Abs() < refreshPeriod {
			continue
		}
		spd, err := p.fetch(ctx, key)
		if err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("get ServiceProfileDescriptor %s: %w", key, err))
			continue
		}
		p.mu.Lock()
		p.copies[key] = profileCopy{spd: spd, fetched: now}
		p.mu.Unlock()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.copies, func(key types.NamespacedName, _ profileCopy) bool { return !wanted.Has(key) })
	return firstErr
}

func (p *Profiles) fetch(ctx context.Context, key types.NamespacedName) (*baseline.SPD, error) {
	object, err := p.client.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	object.SetManagedFields(nil)
	spd := &baseline.SPD{}
	return spd, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, spd)
}
