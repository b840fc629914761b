package fit

import (
	"slices"

	nodev1alpha1 "github.com/kubewharf/katalyst-api/pkg/apis/node/v1alpha1"
	v1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/model/report"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/reports"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

var (
	reasonInsufficientCPU    = resources.InsufficientReason(resources.ReclaimedMilliCPU)
	reasonInsufficientMemory = resources.InsufficientReason(resources.ReclaimedMemory)
)

// A cycle filters and scores nodes for one pod.
type cycle struct {
	plugin      *plugin
	logger      klog.Logger
	tolerations []v1.Toleration
	requests    *usage.PodRequests
	offers      usage.Offers
}

func (c *cycle) Filter(node *usage.NodeSummary) *fwk.Status {
	switch {
	case c.requests.LevelErr != nil:
		return checkLevel(c.requests.LevelErr)
	case c.requests.IsReclaimed && node.NoOffer != "":
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, node.NoOffer)
	case c.requests.InitBorrows && refusesBorrowingInit(node.Info.Node(), node.Report):
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasonOldKubelet)
	case node.Tainted && slices.ContainsFunc(node.Report.Taints, c.isHeldBackBy):
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reports.ReasonTaint)
	}
	if reason := c.plugin.brokenPromise(c.requests, node.Report); reason != "" {
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reason)
	}
	if c.requests.Reclaimed.IsZero() {
		return nil
	}
	if status := c.checkListedByNode(node); status != nil {
		return status
	}
	return checkResources(c.requests.Reclaimed, node.Borrowed(), node.Offer)
}

func (c *cycle) Score(node *usage.NodeSummary) int64 {
	var buffer usage.LoadBuffer
	loads, _ := c.plugin.calculator.Loads(&buffer, c.requests, node) // No loads score 0.
	if c.requests.IsReclaimed {
		return c.plugin.reclaimed.Score(loads)
	}
	return c.plugin.native.Score(loads)
}

func (c *cycle) isHeldBackBy(taint nodev1alpha1.Taint) bool {
	return c.requests.HeldBackBy(taint) && !corev1helpers.TolerationsTolerateTaint(c.logger, c.tolerations, &taint.Taint, c.plugin.compareTolerations)
}

// brokenPromise stands in for NodeResourceTopology in a profile that does not filter with it.
func (pl *plugin) brokenPromise(requests *usage.PodRequests, report *report.Report) string {
	if requests.Level != qos.Dedicated || report == nil || !pl.refusesUnenforced || pl.shared.Enabled().Runs(profile.Topology, profile.Filter) {
		return ""
	}
	return requests.Promise.BrokenOn(&report.Topology)
}

func checkLevel(err error) *fwk.Status {
	if err == nil {
		return nil
	}
	return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, err.Error())
}

func checkResources(request, borrowed, offer resources.Amounts) *fwk.Status {
	var reasons []string
	// Never negative, so a resource that the pod does not request is no obstacle on a node that now lends less than is in use.
	left := offer.Minus(borrowed)
	if request.MilliCPU > left.MilliCPU {
		reasons = append(reasons, reasonInsufficientCPU)
	}
	if request.Memory > left.Memory {
		reasons = append(reasons, reasonInsufficientMemory)
	}
	switch {
	case reasons == nil:
		return nil
	case request.Within(offer):
		return fwk.NewStatus(fwk.Unschedulable, reasons...)
	default: // Not even an empty node would do, so preemption cannot help.
		return fwk.NewStatus(fwk.UnschedulableAndUnresolvable, reasons...)
	}
}
