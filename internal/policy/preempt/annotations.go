package preempt

// Gödel's annotations. An empty value counts as absent.
const (
	LauncherAnnotation         = "godel.bytedance.com/pod-launcher"
	PreemptibleAnnotation      = "godel.bytedance.com/can-be-preempted"
	ProtectionAnnotation       = "godel.bytedance.com/protection-duration-from-preemption"
	PotentialVictimsAnnotation = "godel.bytedance.com/potential-victims"
	NominatedNodeAnnotation    = "godel.bytedance.com/nominated-node"
)
