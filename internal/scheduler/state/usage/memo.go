package usage

import (
	"slices"
	"sync"
	"sync/atomic"

	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
)

// maxNodes bounds a memo on a cluster whose nodes keep being replaced. Past it
// the memo starts afresh, which changes no result.
const maxNodes = 1 << 15

// A NodeMemo holds, per node, a V derived from the NodeInfo and from a K, such as
// the node's report. It is safe for concurrent use, and its zero value is ready.
type NodeMemo[K comparable, V any] struct {
	entries sync.Map // node name → *entry[K, V]
	size    atomic.Int64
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
	name := node.Node().Name
	stored, known := m.entries.Load(name)
	if e, ok := stored.(*memoEntry[K, V]); ok && e.holdsFor(node, key) {
		return e.value
	}
	if !known && m.size.Add(1) > maxNodes {
		m.entries.Clear()
		m.size.Store(1)
	}
	e := &memoEntry[K, V]{generation: node.GetGeneration(), key: key, value: derive()}
	if utilfeature.DefaultFeatureGate.Enabled(features.GenericWorkload) {
		e.comparePods, e.pods = true, slices.Clone(node.GetPods())
	}
	m.entries.Store(name, e)
	return e.value
}
