package check

import (
	"regexp"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/ebb-scheduler/ebb/test/soak/follow"
)

// An offer is what one version of a node's CustomNodeResource lends.
type offer struct {
	amounts
	revision int64
	// replaced is when the checker saw the next version, which is no earlier than it came.
	replaced time.Time
}

// A loan is a binding in lent capacity, with what the node had lent once it was made.
type loan struct {
	pod  *v1.Pod
	used amounts
}

// judgeBinding needs no tolerance: the pods' own stream says who was on the node.
func (c *Checker) judgeBinding(pod *v1.Pod) {
	var residents []*v1.Pod
	for _, other := range c.pods {
		if holds(other, pod.Spec.NodeName) {
			residents = append(residents, other)
		}
	}
	asked, used := requests(pod), requests(residents...)
	allocatable := c.setting.allocatable(pod.Spec.NodeName)
	for _, name := range nativeResources {
		if asked[name] > 0 && used[name] > allocatable[name] {
			c.add(violation(NativeCapacity, "with %s, the pods on %s request %d of %s, and it has %d", pod.Name, pod.Spec.NodeName, used[name], name, allocatable[name]))
		}
	}
	if asked[lentCPU] > 0 || asked[lentMemory] > 0 {
		c.loans = append(c.loans, loan{pod, used})
	}
}

func (s Setting) allocatable(node string) amounts {
	if i := slices.IndexFunc(s.Nodes, func(n v1.Node) bool { return n.Name == node }); i >= 0 {
		return amountsOf(s.Nodes[i].Status.Allocatable)
	}
	return nil
}

// SeeReports takes in changes to CustomNodeResources.
func (c *Checker) SeeReports(now time.Time, changes ...follow.Change[*unstructured.Unstructured]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, change := range changes {
		node := change.Object.GetName()
		last := &offer{}
		if earlier := c.offers[node]; len(earlier) > 0 {
			last = earlier[len(earlier)-1]
		}
		last.replaced = now
		if change.AfterGap { // A version that was missed may have lent the whole node.
			whole := c.setting.allocatable(node)
			c.offers[node] = append(c.offers[node], &offer{amounts{lentCPU: whole[v1.ResourceCPU], lentMemory: whole[v1.ResourceMemory]}, last.revision, now})
		}
		next := &offer{revision: follow.Revision(change.Object)}
		if !change.Gone {
			next.amounts = lends(change.Object)
		}
		if next.amounts[lentCPU] != last.amounts[lentCPU] || next.amounts[lentMemory] != last.amounts[lentMemory] {
			c.logger.Info("Offer", "node", node, "revision", next.revision, "milliCPU", next.amounts[lentCPU], "memory", next.amounts[lentMemory])
		}
		c.offers[node] = append(c.offers[node], next)
	}
}

// judgeLoans wants one offer that covers each: one that was made before the
// binding, and that the scheduler could still believe when it chose the node.
func (c *Checker) judgeLoans() (violations []Violation) {
	for _, l := range c.loans {
		asked, since := requests(l.pod), c.believedSince(l.pod)
		covers := func(o *offer) bool {
			short := func(name v1.ResourceName) bool { return asked[name] > 0 && l.used[name] > o.amounts[name] }
			return o.revision < follow.Revision(l.pod) && (o.replaced.IsZero() || !o.replaced.Before(since)) && !slices.ContainsFunc(lentResources, short)
		}
		if !slices.ContainsFunc(c.offers[l.pod.Spec.NodeName], covers) {
			violations = append(violations, violation(LentCapacity, "with %s, the pods on %s borrow %d millicores and %d bytes, which no offer since %s covers",
				l.pod.Name, l.pod.Spec.NodeName, l.used[lentCPU], l.used[lentMemory], since.Format(time.TimeOnly)))
		}
	}
	return violations
}

// believedSince returns the time from which offers count for a pod's binding.
func (c *Checker) believedSince(pod *v1.Pod) time.Time {
	deciding := Lag
	if gangOf(pod) != "" {
		deciding += c.setting.GangWait
	}
	since := c.lives[pod.Name].boundAt
	for _, call := range c.lives[pod.Name].calls {
		if call.Verb != Bind {
			continue
		}
		decided := slices.MaxFunc([]time.Time{pod.CreationTimestamp.Time, call.At.Add(-deciding)}, time.Time.Compare)
		if informed := c.informedUpTo(feed{call.From, "customnoderesources"}, decided); informed.Before(since) {
			since = informed
		}
	}
	return since
}

// plainQuantity is how the agent writes amounts. Whatever else the soak puts there is garbage.
var plainQuantity = regexp.MustCompile(`^\d{1,15}([kMGT]|[KMGT]i)?$`)

// readOffer returns nil if the report is damaged.
func readOffer(report *unstructured.Unstructured) amounts {
	if _, err := time.Parse(time.RFC3339, report.GetAnnotations()["ebb.sh/heartbeat"]); err != nil {
		return nil
	}
	list := v1.ResourceList{}
	for _, name := range lentResources {
		text, _, _ := unstructured.NestedString(report.Object, "status", "resources", "allocatable", string(name)) // Anything else is no quantity.
		if !plainQuantity.MatchString(text) {
			return nil
		}
		list[name] = resource.MustParse(text)
	}
	return amountsOf(list)
}

// lends returns what a report offers to a reclaimed pod that tolerates nothing.
func lends(report *unstructured.Unstructured) amounts {
	taints, _, _ := unstructured.NestedSlice(report.Object, "spec", "taints") // The CRD makes it a list of objects.
	for _, item := range taints {
		taint, _ := item.(map[string]any)
		level, _ := taint["qosLevel"].(string)
		if (taint["effect"] == "NoSchedule" || taint["effect"] == "NoExecute") && (level == "" || level == reclaimedLevel) {
			return nil
		}
	}
	return readOffer(report)
}
