package collect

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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"

	"github.com/ebb-scheduler/ebb/internal/policy/baseline"
)

const refreshPeriod = 30 * time.Second

// SPDs holds the ServiceProfileDescriptors that the node's pods name. It
// fetches them one by one: a watch would bring every node all of the cluster's.
type SPDs struct {
	client dynamic.NamespaceableResourceInterface

	mu     sync.Mutex
	copies map[types.NamespacedName]spdCopy
}

type spdCopy struct {
	// spd is nil if there is no such SPD, or no such kind.
	spd     *baseline.SPD
	fetched time.Time
}

// NewSPDs returns SPDs that know nothing until Refresh.
func NewSPDs(client dynamic.Interface) *SPDs {
	return &SPDs{client: client.Resource(baseline.Resource), copies: map[types.NamespacedName]spdCopy{}}
}

// spdOf returns false for a pod whose annotation cannot name an SPD.
func spdOf(pod *v1.Pod) (types.NamespacedName, bool) {
	name := baseline.SPDName(pod)
	return types.NamespacedName{Namespace: pod.Namespace, Name: name}, name != "" && len(validation.IsDNS1123Subdomain(name)) == 0
}

// Baseline answers from the last copy of the pod's SPD.
func (s *SPDs) Baseline(pod *v1.Pod) baseline.Answer {
	key, named := spdOf(pod)
	if !named {
		return baseline.No
	}
	known, ok := s.lookup(key)
	if !ok {
		return baseline.Unknown
	}
	return known.spd.Covers(pod)
}

func (s *SPDs) lookup(key types.NamespacedName) (spdCopy, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, ok := s.copies[key]
	return known, ok
}

// Refresh fetches the SPDs of pods that are missing or due, and drops all
// others. One that cannot be fetched keeps its last copy.
func (s *SPDs) Refresh(ctx context.Context, pods []*v1.Pod, now time.Time) error {
	var firstErr error
	wanted := sets.New[types.NamespacedName]()
	for _, pod := range pods {
		key, named := spdOf(pod)
		if !named || wanted.Has(key) {
			continue
		}
		wanted.Insert(key)
		if known, ok := s.lookup(key); ok && now.Sub(known.fetched).Abs() < refreshPeriod {
			continue
		}
		spd, err := s.fetch(ctx, key)
		if err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("get ServiceProfileDescriptor %s: %w", key, err))
			continue
		}
		s.mu.Lock()
		s.copies[key] = spdCopy{spd: spd, fetched: now}
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.copies, func(key types.NamespacedName, _ spdCopy) bool { return !wanted.Has(key) })
	return firstErr
}

func (s *SPDs) fetch(ctx context.Context, key types.NamespacedName) (*baseline.SPD, error) {
	object, err := s.client.Namespace(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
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
