package hooks

// These are for tests that build ebb's plugins, which import this package.
var (
	FilterPodAddEvents = filterPodAddEvents
	CoversBindings     = coversBindings
	PodAddListeners    = podAddListeners
)

type PodAddFilter = podAddFilter
