// Package version tells which ebb and which Kubernetes a program was built from.
package version

import "runtime/debug"

// stamped is set by the Makefile. It is apart from component-base's version,
// from which feature gates take their defaults.
var stamped string

const unknown = "(unknown)"

// Ebb returns ebb's version.
func Ebb() string {
	if stamped != "" {
		return stamped
	}
	return ofModule("github.com/ebb-scheduler/ebb")
}

// Kubernetes returns the version of the Kubernetes code that is linked in.
func Kubernetes() string {
	return ofModule("k8s.io/kubernetes")
}

func ofModule(path string) string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return unknown
	}
	for _, module := range append(info.Deps, &info.Main) {
		if module.Path == path {
			return module.Version
		}
	}
	return unknown
}
