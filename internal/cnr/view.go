package cnr

import (
	"hash/maphash"
	"maps"
)

// Reasons for which a plugin that needs a node's report rejects the node.
const (
	ReasonMissing    = "node(s) had no CustomNodeResource"
	ReasonCRDMissing = ReasonMissing + ": the CRD " + CRDName + " is not installed"
	ReasonMalformed  = "node(s) had a malformed CustomNodeResource"
)

// A View is every node's report at one moment. It is immutable, so a scheduling
// cycle reads it without locks and sees no report change halfway.
type View struct {
	// A new view shares all but one shard with the last, so an update costs
	// little even on a large cluster.
	shards     [128]map[string]*Report
	crdMissing bool
}

var shardSeed = maphash.MakeSeed()

func (v *View) shard(node string) *map[string]*Report {
	return &v.shards[maphash.String(shardSeed, node)%uint64(len(v.shards))]
}

// Get returns the node's report, or nil.
func (v *View) Get(node string) *Report {
	return (*v.shard(node))[node]
}

// MissingReason says why Get returned nil.
func (v *View) MissingReason() string {
	if v.crdMissing {
		return ReasonCRDMissing
	}
	return ReasonMissing
}

// with returns a view in which the node has this report, or none if it is nil.
func (v *View) with(node string, report *Report) *View {
	next := *v
	shard := next.shard(node)
	*shard = maps.Clone(*shard)
	switch {
	case report == nil:
		delete(*shard, node)
	case *shard == nil:
		*shard = map[string]*Report{node: report}
	default:
		(*shard)[node] = report
	}
	return &next
}
