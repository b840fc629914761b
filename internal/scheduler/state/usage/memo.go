package usage

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
)

// memoLifetime is how long a memo lasts before it starts afresh, which changes no result.
// It would otherwise keep deleted nodes in memory, and old versions of pods.
const memoLifetime = 2 * time.Minute

// A NodeMemo holds, per node, a V derived from the NodeInfo and from a K, such as
// the node's report. It is safe for concurrent use, and its zero value is ready.
type NodeMemo[K comparable, V any] struct {
	entries sync.Map // node name → *entry[K, V]
	expires atomic.Bool
}

type memoEntry[K comparable, V any] struct {
	generation int64
	key        K
	value      V
	// To place a native pod group, the scheduler adds pods to a NodeInfo and puts
	// its generation back. Where that can happen, the pods are compared too.
	comparePods bool
	pods        []fwk.PodInfo
}

func (e *memoEntry[K, V]) holdsFor(node fwk.NodeInfo, key K) bool {
	return e.generation == node.GetGeneration() && e.key == key && (!e.comparePods || slices.Equal(e.pods, node.GetPods()))
}

// Get returns the remembered value if neither node nor key has changed, without
// locking or allocating. Otherwise it returns, and remembers, what derive gives.
//
// Generations are unique across NodeInfos, so the copies that preemption and
// nominated pods work on are never mistaken for the original.
func (m *NodeMemo[K, V]) Get(node fwk.NodeInfo, key K, derive func() V) V {
	return m.Update(node, key, func(V) V { return derive() })
}

// Update is Get for a value that is quicker to derive from the node's last one, which may be the zero value.
func (m *NodeMemo[K, V]) Update(node fwk.NodeInfo, key K, derive func(last V) V) V {
	name := node.Node().Name
	var last V
	if stored, known := m.entries.Load(name); known {
		e := stored.(*memoEntry[K, V])
		if last = e.value; e.holdsFor(node, key) {
			return last
		}
	}
	e := &memoEntry[K, V]{generation: node.GetGeneration(), key: key, value: derive(last)}
	if utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload) {
		e.comparePods, e.pods = true, slices.Clone(node.GetPods())
	}
	m.entries.Store(name, e)
	if !m.expires.Swap(true) {
		time.AfterFunc(memoLifetime, func() {
			m.expires.Store(false)
			m.entries.Clear()
		})
	}
	return e.value
}
