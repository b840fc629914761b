package usage

import (
	"context"
	"math"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/load"
)

// A SummaryReader is a plugin whose Filter and Score only summarize the node and ask an Evaluator.
// Whoever has the summary already may ask that directly.
type SummaryReader interface {
	Evaluator(context.Context, fwk.CycleState, *v1.Pod) Evaluator
}

// An Evaluator is a plugin's decisions about one pod, in one scheduling cycle.
type Evaluator interface {
	Filter(*NodeSummary) *fwk.Status
	Score(*NodeSummary) int64
}

// A NodeSummary is what decides about most pods on a node, gathered from its NodeInfo and its report.
// Finding these figures takes far longer than evaluating them. It is for one goroutine.
type NodeSummary struct {
	Info fwk.NodeInfo
	// Report is nil if the node has none.
	Report *report.Report
	// Offer is what the node lends, and NoOffer the reason if it makes no valid offer.
	Offer   resources.Amounts
	NoOffer string
	// Tainted and MayAlign are what the report says.
	Tainted, MayAlign bool
	// Listed is what the Node's own allocatable has free under each of resources.ReclaimedNames. It is unlimited for one that is not listed.
	Listed [4]int64
	// Load is filled in by LoadAwareScheduling. Profiles share a summary, so LoadBy says under which policy.
	Load   *load.Node
	LoadBy *load.Policy

	// summarizer is nil once it has filled in reclaimed, which most filters do not need.
	summarizer                               *Summarizer
	reclaimed                                reclaimedRequests
	allocatable, requested, nonZeroRequested sums
}

// Borrowed returns the lent capacity that the node's pods request, whatever their level or scheduler.
func (s *NodeSummary) Borrowed() resources.Amounts { return s.reclaimedRequests().actual }

func (s *NodeSummary) reclaimedRequests() *reclaimedRequests {
	if s.summarizer != nil {
		s.reclaimed, s.summarizer = s.summarizer.reclaimedRequestsOn(s.Info), nil
	}
	return &s.reclaimed
}

// sums are a copy of a NodeInfo's, which can stay on the stack.
type sums struct {
	milliCPU, memory, ephemeralStorage int64
	scalars                            map[v1.ResourceName]int64
}

func sumsOf(r fwk.Resource) sums {
	return sums{r.GetMilliCPU(), r.GetMemory(), r.GetEphemeralStorage(), r.GetScalarResources()}
}

func (s *sums) of(name v1.ResourceName) int64 {
	switch name {
	case v1.ResourceCPU:
		return s.milliCPU
	case v1.ResourceMemory:
		return s.memory
	case v1.ResourceEphemeralStorage:
		return s.ephemeralStorage
	default:
		return s.scalars[name]
	}
}

// A Summarizer reads nodes. It is safe for concurrent use.
type Summarizer struct {
	Classifier qos.Classifier
	memo       NodeMemo[struct{}, reclaimedSum]
}

// Summarize reads a node. The summary is of no use once the NodeInfo has changed.
func (z *Summarizer) Summarize(node fwk.NodeInfo, offers Offers) NodeSummary {
	s := NodeSummary{
		Info: node, Report: offers.Reports.Get(node.Node().Name), summarizer: z,
		allocatable: sumsOf(node.GetAllocatable()), requested: sumsOf(node.GetRequested()), nonZeroRequested: sumsOf(node.GetNonZeroRequested()),
	}
	s.Offer, s.NoOffer = offers.in(s.Report)
	for i, name := range resources.ReclaimedNames() {
		s.Listed[i] = math.MaxInt64
		if allocatable, listed := s.allocatable.scalars[name]; listed {
			s.Listed[i] = max(0, allocatable-s.requested.scalars[name])
		}
	}
	if s.Report != nil {
		s.Tainted, s.MayAlign = len(s.Report.Taints) > 0, s.Report.Topology.Alignment != report.Unaligned
	}
	return s
}
