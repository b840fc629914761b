package simulate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/ebb-scheduler/ebb/internal/cli/output"
	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
	"github.com/ebb-scheduler/ebb/internal/policy/convert"
	"github.com/ebb-scheduler/ebb/pkg/plugins/fit"
)

// A creator does the work of the workload controllers, on a copy of the cluster.
type creator struct {
	cluster  *snapshot.Snapshot
	admitter *admitter
	running  sets.Set[types.NamespacedName] // the pods that the cluster had
	given    sets.Set[types.NamespacedName] // the names of new pods
	numbered map[types.NamespacedName]int   // how many names were made up from each workload name
	claims   sets.Set[types.NamespacedName]
	created  map[snapshot.Kind][]snapshot.Object
	notes    []string
}

func newCreator(cluster *snapshot.Snapshot, admitter *admitter) *creator {
	names := func(kind snapshot.Kind) sets.Set[types.NamespacedName] {
		set := sets.New[types.NamespacedName]()
		for _, object := range cluster.Objects(kind) {
			set.Insert(snapshot.NameOf(object))
		}
		return set
	}
	return &creator{
		cluster: cluster, admitter: admitter, running: names(snapshot.Pods), claims: names(snapshot.Claims),
		given: sets.New[types.NamespacedName](), numbered: map[types.NamespacedName]int{}, created: map[snapshot.Kind][]snapshot.Object{},
	}
}

// pods returns a workload's pods. They share all that they can, so none may be modified.
func (c *creator) pods(ctx context.Context, w workload) ([]*v1.Pod, error) {
	template, err := c.template(ctx, w)
	if err != nil {
		return nil, w.source.Wrap(err)
	}
	stateful, _ := w.Object.(*appsv1.StatefulSet)
	pods, replaced := make([]*v1.Pod, w.replicas), 0
	for i := range pods {
		pod := *template
		switch {
		case stateful != nil:
			c.giveIdentity(&pod, w, stateful, i)
		case w.makesUpNames():
			// Thousands of Pods may share one generateName.
			base := snapshot.NameOf(template)
			number := c.numbered[base]
			c.numbered[base]++
			for pod.Name = w.name + "-" + strconv.Itoa(number); c.running.Has(snapshot.NameOf(&pod)) || c.given.Has(snapshot.NameOf(&pod)); {
				pod.Name += "x"
			}
		}
		name := snapshot.NameOf(&pod)
		if c.given.Has(name) {
			return nil, w.source.Wrap(fmt.Errorf("metadata.name: the input has another pod named %s", name))
		}
		if c.running.Has(name) {
			replaced++
		}
		c.given.Insert(name)
		pod.UID = types.UID("simulated/" + name.String())
		pods[i] = &pod
		c.created[snapshot.Pods] = append(c.created[snapshot.Pods], &pod)
	}
	if replaced > 0 {
		c.note(w, "it takes the place of %s with the same name", output.Count(replaced, "pod"))
	}
	return pods, nil
}

func (c *creator) note(w workload, format string, args ...any) {
	if note := w.String() + ": " + fmt.Sprintf(format, args...); !slices.Contains(c.notes, note) {
		c.notes = append(c.notes, note)
	}
}

func (c *creator) template(ctx context.Context, w workload) (*v1.Pod, error) {
	pod := &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: w.name, Namespace: w.namespace, Labels: maps.Clone(w.PodMeta.Labels), Annotations: maps.Clone(w.PodMeta.Annotations)},
		Spec:       *w.PodSpec.DeepCopy(),
	}
	if stateful, ok := w.Object.(*appsv1.StatefulSet); ok {
		// Containers may mount these. giveIdentity fills them in.
		for _, claim := range stateful.Spec.VolumeClaimTemplates {
			pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == claim.Name })
			pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: claim.Name})
		}
	}
	c.addOwner(pod, w)
	if convert.Labelled(&pod.ObjectMeta) && !c.admitter.converts() {
		c.note(w, "its label %s does nothing, as no profile enables %s", convert.Label, fit.Name)
	}
	pod, err := c.admitter.admit(ctx, pod)
	if err != nil {
		if w.PodPath != nil {
			err = fmt.Errorf("%s: %w", w.PodPath, err)
		}
		return nil, err
	}
	pod.CreationTimestamp = metav1.NewTime(c.cluster.Taken)

	if node := pod.Spec.NodeName; node != "" {
		c.note(w, "it names its node, so no scheduler would see it; this is whether it fits there")
		only := v1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{node}}
		pod.Spec.NodeName, pod.Spec.Affinity = "", &v1.Affinity{NodeAffinity: &v1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{only}}}},
		}}
	}
	c.dropFutureClaims(pod, w)
	return pod, nil
}

// addOwner gives the pod the controller by which default spreading finds its peers,
// and the controller's labels by which its own affinities and constraints may.
func (c *creator) addOwner(pod *v1.Pod, w workload) {
	meta := metav1.ObjectMeta{Name: w.name, Namespace: w.namespace, UID: "simulated"}
	var kind snapshot.Kind
	var owner snapshot.Object
	switch o := w.Object.(type) {
	case *appsv1.Deployment:
		// Its pods belong to a new ReplicaSet, apart from those that may be running.
		meta.Name += "-simulated"
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDeploymentUniqueLabelKey, "simulated")
		kind, owner = snapshot.ReplicaSets, &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: metav1.SetAsLabelSelector(pod.Labels)}}
	case *appsv1.ReplicaSet:
		kind, owner = snapshot.ReplicaSets, &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: o.Spec.Selector}}
	case *appsv1.StatefulSet:
		metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetRevisionLabel, "simulated")
		kind, owner = snapshot.StatefulSets, &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: o.Spec.Selector}}
	case *batchv1.Job:
		for _, label := range []string{batchv1.JobNameLabel, "job-name", batchv1.ControllerUidLabel, "controller-uid"} {
			metav1.SetMetaDataLabel(&pod.ObjectMeta, label, w.name)
		}
		return
	default:
		return
	}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind.GroupVersionKind())}
	c.created[kind] = append(c.created[kind], owner)
}

// giveIdentity names a StatefulSet's pod, and attaches the claims that are waiting for it.
func (c *creator) giveIdentity(pod *v1.Pod, w workload, set *appsv1.StatefulSet, ordinal int) {
	if set.Spec.Ordinals != nil {
		ordinal += int(set.Spec.Ordinals.Start)
	}
	pod.Name = w.name + "-" + strconv.Itoa(ordinal)
	pod.Spec.Volumes = slices.Clone(pod.Spec.Volumes)
	for _, template := range set.Spec.VolumeClaimTemplates {
		claim := template.Name + "-" + pod.Name
		i := slices.IndexFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == template.Name })
		pod.Spec.Volumes[i].VolumeSource = v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	}
	c.dropFutureClaims(pod, w)
}

// dropFutureClaims leaves out the claims that controllers have yet to create and provision.
func (c *creator) dropFutureClaims(pod *v1.Pod, w workload) {
	dropped := false
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if claim := v.PersistentVolumeClaim; v.Ephemeral != nil || claim != nil && !c.claims.Has(types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName}) {
			v.VolumeSource, dropped = v1.VolumeSource{}, true
		}
	}
	fromTemplate := func(claim v1.PodResourceClaim) bool { return claim.ResourceClaimTemplateName != nil }
	if slices.ContainsFunc(pod.Spec.ResourceClaims, fromTemplate) {
		pod.Spec.ResourceClaims, dropped = slices.DeleteFunc(pod.Spec.ResourceClaims, fromTemplate), true
	}
	if dropped {
		c.note(w, "its volume or device claims that do not exist yet are assumed to be available on any node")
	}
}
