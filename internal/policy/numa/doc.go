// Package numa decides whether a pod fits a node's NUMA zones, which zones it
// takes and how well they suit it.
//
// It keeps no state. A [Node] is computed from the node's report and its pods,
// never changes, and may be shared between goroutines. Amounts are millicores
// for cpu and whole units for every other resource.
package numa
