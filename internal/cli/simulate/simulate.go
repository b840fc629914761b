// Package simulate says what would happen if workloads were created.
package simulate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	schedulerconfig "k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/ebb-scheduler/ebb/internal/cli/installed"
	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
	"github.com/ebb-scheduler/ebb/internal/cli/whatif"
	"github.com/ebb-scheduler/ebb/internal/model/qos"
	"github.com/ebb-scheduler/ebb/internal/policy/convert"
	"github.com/ebb-scheduler/ebb/internal/policy/sharing"
	"github.com/ebb-scheduler/ebb/internal/scheduler/config/profile"
)

// A Simulation is what `simulate -o json` prints.
type Simulation struct {
	Pods      int        `json:"pods"`
	Fit       int        `json:"fit"`
	Workloads []Workload `json:"workloads"`
	Victims   []Victim   `json:"victims,omitempty"`
	// Skipped names the objects whose pods could not be simulated, each with the reason.
	Skipped []string `json:"skipped,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Compared is the outcome under the config given with --compare.
	Compared *Simulation `json:"compared,omitempty"`
}

// A Workload is one object of the input, or one of its pod templates.
type Workload struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Role tells apart the templates of an operator's object.
	Role string `json:"role,omitempty"`
	Fit  int    `json:"fit"`
	Pods []Pod  `json:"pods"`
}

// A Pod has a node, or the reason why it has none.
type Pod struct {
	Name   string `json:"name"`
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// A Victim is a running pod that would be preempted.
type Victim struct {
	Pod       string `json:"pod"`
	Node      string `json:"node"`
	Priority  int32  `json:"priority"`
	Preemptor string `json:"preemptor"`
	// AboveShare is true if it goes because its namespace holds more than its share, whatever its priority.
	AboveShare bool `json:"aboveShare,omitempty"`
}

// Run creates the workloads on a copy of the cluster and schedules their pods in
// the queue's order. It tells progress how many of them it has judged.
func (in *Input) Run(ctx context.Context, cluster *snapshot.Snapshot, config *schedulerconfig.KubeSchedulerConfiguration, classifier qos.Classifier, without installed.Omissions, progress func(int)) (*Simulation, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cluster = cluster.Clone()
	s := &Simulation{Skipped: in.skipped, Notes: in.notes()}
	pods, refused, err := in.create(ctx, cluster, config, classifier, without, s)
	if err != nil {
		return nil, err
	}
	w, err := whatif.Start(ctx, cluster, config, classifier)
	if err != nil {
		return nil, err
	}

	var queue []*v1.Pod
	results := map[types.UID]Pod{}
	for _, pod := range slices.Concat(pods...) {
		if reason, ok := refused[pod.UID]; ok {
			results[pod.UID] = Pod{Name: pod.Name, Reason: reason}
		} else {
			queue = append(queue, pod)
		}
	}
	w.QueueOrder(ctx, queue)
	// Namespaces may take turns, so each has its own.
	lastFailed := map[string]*v1.Pod{}
	for _, unit := range w.Units(queue) {
		// A failure changes nothing, so the next replica would fail in the same words.
		if failed := lastFailed[unit[0].Namespace]; len(unit) == 1 && failed != nil && alike(unit[0], failed) {
			results[unit[0].UID] = Pod{Name: unit[0].Name, Reason: results[failed.UID].Reason}
			progress(len(results))
			continue
		}
		placed, err := w.Place(ctx, unit)
		if err != nil {
			return nil, err
		}
		for _, r := range placed {
			results[r.Pod.UID] = Pod{Name: r.Pod.Name, Node: r.Node, Reason: r.Reason}
			s.addNotes(w.NotesOn(r.Pod))
		}
		for _, r := range placed {
			s.addVictims(r, results)
		}
		if len(placed) == 1 && placed[0].Node == "" && placed[0].Victims == nil {
			lastFailed[unit[0].Namespace] = unit[0]
		} else {
			clear(lastFailed)
		}
		progress(len(results))
	}

	for i, workload := range in.workloads {
		summary := Workload{Kind: workload.source.Kind, Namespace: workload.namespace, Name: workload.name, Role: workload.role(), Pods: []Pod{}}
		for _, pod := range pods[i] {
			summary.Pods = append(summary.Pods, results[pod.UID])
			if results[pod.UID].Node != "" {
				summary.Fit++
			}
		}
		s.Pods, s.Fit, s.Workloads = s.Pods+len(summary.Pods), s.Fit+summary.Fit, append(s.Workloads, summary)
	}
	return s, nil
}

// AllFit reports whether every pod of the input has a place.
func (s *Simulation) AllFit() bool {
	return s.Fit == s.Pods && len(s.Skipped) == 0 && (s.Compared == nil || s.Compared.AllFit())
}

// Pods returns how many pods Run judges on this cluster.
func (in *Input) Pods(cluster *snapshot.Snapshot) (n int) {
	for _, w := range in.workloads {
		n += w.size(cluster)
	}
	return n
}

// create adds the input to the cluster, and returns each workload's pods, with the reasons of those that a quota refuses.
func (in *Input) create(ctx context.Context, cluster *snapshot.Snapshot, config *schedulerconfig.KubeSchedulerConfiguration, classifier qos.Classifier, without installed.Omissions, s *Simulation) ([][]*v1.Pod, map[types.UID]string, error) {
	if pods := in.Pods(cluster); pods > maxPods {
		return nil, nil, fmt.Errorf("with a pod of each DaemonSet on each of its nodes, %w", tooManyPods(pods))
	}
	for kind, objects := range in.companions {
		if cluster.MissingCRDs.Has(kind) {
			s.Notes = append(s.Notes, "the cluster lacks the CRD "+kind.GroupResource().String()+"; it is assumed to be installed")
			cluster.MissingCRDs.Delete(kind)
		}
		switch kind {
		case snapshot.Namespaces:
			objects = withStoredLabels(cluster, objects)
		case snapshot.ElasticQuotas:
			objects = withStoredPast(cluster, objects)
			if len(installed.Enabling(config, profile.Capacity)) == 0 {
				s.Notes = append(s.Notes, "ElasticQuotas have no effect, as no profile enables "+profile.Capacity)
			}
		}
		cluster.Put(kind, objects...)
	}
	if _, ok := snapshot.Find[snapshot.Object](cluster, snapshot.PriorityClasses, "", convert.DefaultPriorityClass); !ok {
		// The chart brings it, along with the policy that refers to it.
		cluster.Put(snapshot.PriorityClasses, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: convert.DefaultPriorityClass}, Value: convert.DefaultPriority})
	}
	admitter, err := newAdmitter(ctx, cluster.Clone(), config, without)
	if err != nil {
		return nil, nil, err
	}

	c, err := newCreator(cluster, admitter, classifier)
	if err != nil {
		return nil, nil, err
	}
	pods := make([][]*v1.Pod, len(in.workloads))
	// Names that are made up must keep clear of those that are not.
	for _, madeUp := range []bool{false, true} {
		for i, w := range in.workloads {
			if w.makesUpNames() != madeUp {
				continue
			}
			if pods[i], err = c.pods(ctx, w); err != nil {
				return nil, nil, err
			}
		}
	}
	for kind, objects := range c.created {
		cluster.Put(kind, objects...)
	}
	s.addNotes(c.notes)
	return pods, c.refused, nil
}

// withStoredLabels returns the namespaces as applying them would leave them.
func withStoredLabels(cluster *snapshot.Snapshot, namespaces []snapshot.Object) (applied []snapshot.Object) {
	for _, namespace := range namespaces {
		merged := namespace.(*v1.Namespace).DeepCopy()
		if stored, ok := snapshot.Find[*v1.Namespace](cluster, snapshot.Namespaces, "", merged.Name); ok {
			merged.Labels = labels.Merge(stored.Labels, merged.Labels)
		}
		applied = append(applied, merged)
	}
	return applied
}

// withStoredPast returns the quotas as applying them would leave them. Of several in a namespace the oldest counts,
// and an invalid one counts with its last valid min.
func withStoredPast(cluster *snapshot.Snapshot, quotas []snapshot.Object) (applied []snapshot.Object) {
	for _, quota := range quotas {
		next := quota.DeepCopyObject().(snapshot.Object)
		next.SetCreationTimestamp(metav1.NewTime(cluster.Taken.Add(time.Second)))
		next.SetGeneration(1)
		if stored, ok := snapshot.Find[*unstructured.Unstructured](cluster, snapshot.ElasticQuotas, quota.GetNamespace(), quota.GetName()); ok {
			record, _ := sharing.Parse(stored).Record()
			next.SetCreationTimestamp(stored.GetCreationTimestamp())
			next.SetUID(stored.GetUID())
			next.SetGeneration(max(stored.GetGeneration(), 1) + 1)
			next.SetAnnotations(labels.Merge(next.GetAnnotations(), labels.Set{sharing.RecordAnnotation: record}))
		}
		applied = append(applied, next)
	}
	return applied
}

func alike(a, b *v1.Pod) bool {
	return a.Namespace == b.Namespace && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(a.OwnerReferences, b.OwnerReferences) && equality.Semantic.DeepEqual(&a.Spec, &b.Spec)
}

// addVictims takes the node from those that are new pods too: a lower priority in another namespace comes later, and yet gets its share.
func (s *Simulation) addVictims(r whatif.Result, results map[types.UID]Pod) {
	for _, victim := range r.Victims {
		if _, isNew := results[victim.UID]; isNew {
			results[victim.UID] = Pod{Name: victim.Name, Reason: "it may start, but would be preempted for the namespace " + r.Pod.Namespace}
			continue
		}
		s.Victims = append(s.Victims, Victim{
			Pod: snapshot.NameOf(victim).String(), Node: victim.Spec.NodeName, Priority: corev1helpers.PodPriority(victim),
			Preemptor: snapshot.NameOf(r.Pod).String(), AboveShare: r.TakesBack(victim),
		})
	}
}

func (s *Simulation) addNotes(notes []string) {
	for _, note := range notes {
		if !slices.Contains(s.Notes, note) {
			s.Notes = append(s.Notes, note)
		}
	}
}
