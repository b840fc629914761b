// Package nodememo remembers one value per node until the node changes.
package nodememo

import (
	"sync"
	"sync/atomic"

	fwk "k8s.io/kube-scheduler/framework"
)

// maxNodes bounds a memo on a cluster whose nodes keep being replaced. Past it
// the memo starts afresh, which changes no result.
const maxNodes = 1 << 15

// A Memo holds, per node, a V derived from the NodeInfo and from a K, such as
// the node's report. It is safe for concurrent use, and its zero value is ready.
type Memo[K comparable, V any] struct {
	entries sync.Map // node name → *entry[K, V]
	size    atomic.Int64
}

type entry[K comparable, V any] struct {
	generation int64
	key        K
	value      V
}

// Get returns the remembered value if neither node nor key has changed, without
// locking or allocating. Otherwise it returns, and remembers, what derive gives.
//
// Generations are unique across NodeInfos, so the copies that preemption and
// nominated pods work on are never mistaken for the original.
func (m *Memo[K, V]) Get(node fwk.NodeInfo, key K, derive func() V) V {
	name, generation := node.Node().Name, node.GetGeneration()
	stored, known := m.entries.Load(name)
	if e, ok := stored.(*entry[K, V]); ok && e.generation == generation && e.key == key {
		return e.value
	}
	if !known && m.size.Add(1) > maxNodes {
		m.entries.Clear()
		m.size.Store(1)
	}
	value := derive()
	m.entries.Store(name, &entry[K, V]{generation, key, value})
	return value
}
