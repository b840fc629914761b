// Package fastpath chooses a node as upstream would if it scored every node, and
// redoes only the work that a change has outdated. Between two pods a node or two
// change, so it keeps each node's verdict and raw scores per shape of pod.
//
// It is exact as long as these hold. Read them again for each new Kubernetes
// release, and for each change to a plugin's Filter or Score.
//
//  1. A plugin that plugins.go lists as local decides by the pod, the NodeInfo, the
//     number of nodes, the node's report and whether that is stale, and by nothing
//     else. The exception is a resource that a DeviceClass provides: pods that
//     request one take upstream's path.
//  2. A pod's site holds all that the site plugins read of it, and its shape all
//     that any local plugin does (shape.go).
//  3. Every other plugin has skipped the pod in this very cycle, or the pod takes
//     upstream's path. PreFilter and PreScore run for every pod to find that out.
//  4. A node is outdated by every call that changes its NodeInfo (journal.go), by
//     its report or heartbeat (cnr.Follower), and by every call or cycle about a pod
//     that is nominated to it (nominations.go). One with nominees is outdated too when
//     the priority differs from the last cycle's. When nodes come or go, no verdict is kept.
//  5. A plugin's glance at a node's gauge agrees with its Filter and Score
//     (glance.go), and room.go agrees with NodeResourcesFit's filter.
//  6. What depends on the set of feasible nodes is never kept: normalised scores
//     (rank.go) and default spreading (spread.go) repeat upstream's arithmetic.
//  7. The winner is filtered and scored once more, live, and so is one node for each
//     plugin that rejects a pod that fits nowhere (reasons.go). Plugins count on that
//     to write their cycle state and ask for wake-ups. If the live verdict differs,
//     the pod takes upstream's path.
//
// Only the scheduling goroutine touches what is kept. The journal and the
// nominations are written by others, and have locks.
//
// No plugin imports this package. Deleting it, and its calls in pkg/scheduler,
// leaves the scheduler whole.
package fastpath
