package report

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// HeartbeatAnnotation holds the RFC 3339 time at which the agent last confirmed the offer.
	HeartbeatAnnotation = "ebb.sh/heartbeat"
	// TermsAnnotation holds Terms as JSON.
	TermsAnnotation = "ebb.sh/terms"
	// LendLabel, set to "false" on a Node, withholds its offer.
	LendLabel = "ebb.sh/lend"
	// LendAnnotation, set to "false" on an online pod, keeps reclaimed pods off its node.
	LendAnnotation = LendLabel
)

// WithholdReason says why a node offers nothing although it may be idle.
type WithholdReason string

const (
	// DryRun means that the agent runs with --dry-run.
	DryRun WithholdReason = "DryRun"
	// LendingDisabled means that the Node's LendLabel is "false".
	LendingDisabled WithholdReason = "LendingDisabled"
	// WarmUp means that the Node is new, or was cordoned a short while ago.
	WarmUp WithholdReason = "WarmUp"
	// CgroupsNotWritable means that the agent could not hold reclaimed pods to their limits.
	CgroupsNotWritable WithholdReason = "CgroupsNotWritable"
	// NRINotConnected means that the runtime has an NRI socket, on which the agent has had no connection for a minute.
	NRINotConnected WithholdReason = "NRINotConnected"
	// ForbiddenByPod means that an online pod's LendAnnotation is "false".
	ForbiddenByPod WithholdReason = "ForbiddenByPod"
)

// WithholdReasons lists them all.
func WithholdReasons() []WithholdReason {
	return []WithholdReason{DryRun, LendingDisabled, WarmUp, CgroupsNotWritable, NRINotConnected, ForbiddenByPod}
}

// Terms explain an offer.
type Terms struct {
	// CPU is in millicores.
	CPU ResourceTerms `json:"cpu"`
	// Memory is in bytes.
	Memory ResourceTerms `json:"memory"`
	// Window is how far back the peak is looked for.
	Window metav1.Duration `json:"window"`
	// Withheld lists why the offer is 0 instead of the targets.
	Withheld []WithholdReason `json:"withheld,omitempty"`
}

// ResourceTerms explain one resource: Target = max(0, Budget − Online − System).
type ResourceTerms struct {
	// Budget is the share of the Node's allocatable that may be in use.
	Budget int64 `json:"budget"`
	// Online is what online pods were charged at the peak of the window.
	Online int64 `json:"online"`
	// System is what ran outside pods at that moment.
	System int64 `json:"system"`
	// Target is what the node could lend. The offer follows it in steps, unless withheld.
	Target int64 `json:"target"`
}
