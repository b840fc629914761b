// Package fastpath chooses a node as upstream would if it scored every node, and
// redoes only the work that a change has invalidated. Between two pods a node or two
// change, so it caches each node's filter result and raw scores for each equivalence
// class: the pods that every cached plugin treats alike.
//
// It is exact as long as these hold. Read them again for each new Kubernetes
// release, and for each change to a plugin's Filter or Score.
//
//  1. A plugin is local if it declares its usage.Dependencies, or intree.go does for it. It decides by
//     those and by nothing else. The exception is a resource that a DeviceClass provides: pods that request
//     one take upstream's path. ImageLocality also reads the number of nodes (images.go).
//  2. A pod's constraintsKey holds all that the local plugins read of it, but for those that read
//     its requests. Its equivalenceClass holds all that any of them does (class.go).
//  3. spread*.go and affinity.go decide as PodTopologySpread and InterPodAffinity do, from counts
//     that are kept for each node. If a nominated pod would count, upstream decides.
//     fit.go agrees with NodeResourcesFit's filter.
//  4. Every other plugin is run live (live.go), has skipped the pod in this very cycle, or leaves the
//     pod to upstream's path. Three volume plugins answer alike for the nodes of a volumeGroup.
//  5. A node is invalidated by every call that changes its NodeInfo (hooks.TrackingCache), by what
//     plugins have declared (feed.go), by every call or cycle about a pod that is nominated
//     to it (hooks.TrackingQueue), and when it takes a slot. A node with nominated
//     pods is invalidated too when the priority differs from the last cycle's.
//  6. What depends on the set of feasible nodes is never kept (rank.go, normalized.go).
//  7. The local plugins filter and score the winner once more. If a pod fits nowhere, each of them that
//     rejects it is asked again about one node (reasons.go). Plugins count on those calls to write their
//     cycle state and ask for retries. If the answer differs from the cached one, upstream decides.
//  8. A PostFilter plugin finds the state and the statuses as upstream leaves them, unless all are ebb's own (restricted.go, reasons.go).
//
// Only a scheduling cycle touches what is cached, so it has no lock.
//
// No plugin imports this package. Deleting it, and its call in pkg/scheduler,
// leaves the scheduler whole.
package fastpath
