// Package collect reads the node: the kernel's files, the kubelet's settings and
// assignments, and the API objects that concern this node. It asks the API server
// for those alone, so its cost does not grow with the cluster.
package collect
