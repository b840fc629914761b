package kube

import "k8s.io/client-go/tools/cache"

// ListFirst returns a source whose informer calls list, and then watch. client-go would start with a watch
// that streams the existing objects, but only a list can answer "no objects" for a resource that is not served.
func ListFirst(list cache.ListWithContextFunc, watch cache.WatchFuncWithContext) cache.ListerWatcher {
	return listFirst{&cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: watch}}
}

type listFirst struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported is what a reflector asks of its source.
func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }
