package explain

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/ebb-scheduler/ebb/internal/cli/output"
	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
	"github.com/ebb-scheduler/ebb/internal/cli/top"
	"github.com/ebb-scheduler/ebb/internal/cli/whatif"
	"github.com/ebb-scheduler/ebb/internal/model/resources"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
	"github.com/ebb-scheduler/ebb/internal/scheduler/state/usage"
)

// Holders are the namespaces that hold the capacity which a pod waits for.
type Holders struct {
	// Namespace is the pod's own.
	Namespace string `json:"namespace"`
	// Lent is for a reclaimed pod.
	Lent *top.Namespaces `json:"lent,omitempty"`
	// Quotas are for an online pod under an ElasticQuota: those from which it may borrow.
	Quotas []Quota `json:"quotas,omitempty"`
}

// A Quota is an ElasticQuota, and what its namespace's online pods hold of the resources that it names.
type Quota struct {
	Namespace string          `json:"namespace"`
	Name      string          `json:"name"`
	Held      v1.ResourceList `json:"held"`
	Min       v1.ResourceList `json:"min,omitempty"`
	Max       v1.ResourceList `json:"max,omitempty"`
}

// lacksSharedCapacity reports whether a quota, or capacity that other pods hold, keeps the pod off a node.
func lacksSharedCapacity(groups []Rejection, reclaimed bool) bool {
	lacks := func(node Node) bool {
		return slices.ContainsFunc(node.Shortages, func(s Shortage) bool { return !s.Total.IsZero() && resources.IsReclaimed(s.Resource) == reclaimed })
	}
	return slices.ContainsFunc(groups, func(g Rejection) bool { return g.Plugin == profile.Capacity || slices.ContainsFunc(g.Nodes, lacks) })
}

// holdersOf returns nil if the pod's namespace has nobody to share with.
func holdersOf(w *whatif.Scheduler, pod *v1.Pod) *Holders {
	shared, reclaimed := w.Runs(pod, profile.Capacity), w.Classifier.IsReclaimed(pod)
	h := &Holders{Namespace: pod.Namespace}
	if reclaimed {
		if h.Lent = top.ByNamespace(w.Snapshot, w.Classifier, shared); shared || len(h.Lent.Namespaces) > 1 {
			return h
		}
	} else if shared {
		if h.Quotas = nativeQuotas(w, pod.Namespace); h.Quotas != nil {
			return h
		}
	}
	return nil
}

// nativeQuotas returns nil unless the namespace's online pods share capacity with others.
func nativeQuotas(w *whatif.Scheduler, own string) (list []Quota) {
	all := snapshot.Parsed(w.Snapshot, snapshot.ElasticQuotas, sharing.Parse)
	quotas := sharing.NewQuotas(all)
	if !quotas.SharesNative(own) || quotas.IsInvalid(own) {
		return nil
	}
	held := map[string]resources.List{}
	for _, pod := range snapshot.All[*v1.Pod](w.Snapshot, snapshot.Pods) {
		placed := cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName) != "" && pod.DeletionTimestamp == nil
		if placed && quotas.SharesNative(pod.Namespace) && !w.Classifier.IsReclaimed(pod) {
			held[pod.Namespace] = sharing.Sum(held[pod.Namespace], usage.RequestList(&framework.PodInfo{Pod: pod}))
		}
	}
	for _, quota := range all {
		if quotas.Of(quota.Namespace) == quota && quota.Err == nil && quotas.SharesNative(quota.Namespace) {
			used := quota.UsedBy(held[quota.Namespace])
			maps.DeleteFunc(used, func(name v1.ResourceName, _ resource.Quantity) bool { return resources.IsReclaimed(name) })
			list = append(list, Quota{quota.Namespace, quota.Name, used, nativeList(quota.Min), nativeList(quota.Max)})
		}
	}
	slices.SortFunc(list, func(a, b Quota) int {
		return cmp.Or(b.Held.Cpu().Cmp(*a.Held.Cpu()), cmp.Compare(a.Namespace, b.Namespace))
	})
	return list
}

func nativeList(limits sharing.Limits) v1.ResourceList {
	list := v1.ResourceList{}
	for name, amount := range limits {
		if !resources.IsReclaimed(name) {
			list[name] = *resources.Quantity(name, amount)
		}
	}
	return list
}

func (h *Holders) writeText(t *output.Text) {
	if h.Lent == nil {
		rows := [][]string{{"NAMESPACE", "ELASTICQUOTA", "HOLDS", "MIN", "MAX"}}
		words := func(list v1.ResourceList) string { return cmp.Or(output.Resources(list), "-") }
		for _, q := range h.Quotas {
			rows = append(rows, []string{q.Namespace, q.Name, words(q.Held), words(q.Min), words(q.Max)})
		}
		t.Heading("Who holds the capacity that ElasticQuotas share")
		h.writeRows(t, rows)
		return
	}
	t.Heading("Who holds the lent capacity")
	h.writeRows(t, h.Lent.Rows(h.Lent.Namespaces))
	for _, n := range h.Lent.Namespaces {
		if n.Name == h.Namespace && n.Share != nil {
			t.Line("  %s holds %s, and its share is about %s.", n.Name, &n.Held, n.Share)
		}
	}
	if !h.Lent.Shared {
		t.Line("  Here %s.", top.NotShared)
	}
}

// writeRows puts the pod's own namespace right under the heading, where a long list is not cut.
func (h *Holders) writeRows(t *output.Text, rows [][]string) {
	if i := slices.IndexFunc(rows, func(row []string) bool { return row[0] == h.Namespace }); i > 0 {
		rows = slices.Concat(rows[:1], rows[i:i+1], rows[1:i], rows[i+1:])
	}
	t.Some("  ", rows)
}
