// Package listfirst makes sources for informers that must start with a list,
// where client-go would start with a watch that streams the existing objects.
// Only a list can answer "no objects" for a resource that is not served.
package listfirst

import "k8s.io/client-go/tools/cache"

// Source returns a source whose informer calls list, and then watch.
func Source(list cache.ListWithContextFunc, watch cache.WatchFuncWithContext) cache.ListerWatcher {
	return source{&cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: watch}}
}

type source struct{ *cache.ListWatch }

// IsWatchListSemanticsUnSupported is what a reflector asks of its source.
func (source) IsWatchListSemanticsUnSupported() bool { return true }
