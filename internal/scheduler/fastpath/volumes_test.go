package fastpath

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/component-helpers/storage/volume"

	"github.com/ebb-scheduler/ebb/test/framework/objects"
)

const driver = "disks.example.com"

// The storage classes: one of ready-made volumes, one that provisions in some zones, and one that tracks its capacity.
const staticClass, zonalClass, trackedClass = "static", "zonal", "tracked"

func (r *rig) addStorageClasses() {
	storage := r.factory.Storage().V1()
	for name, provisioner := range map[string]string{staticClass: volume.NotSupportedProvisioner, zonalClass: driver, trackedClass: "tracked." + driver} {
		class := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Provisioner: provisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
		if name == zonalClass {
			class.AllowedTopologies = []v1.TopologySelectorTerm{{MatchLabelExpressions: []v1.TopologySelectorLabelRequirement{{Key: v1.LabelTopologyZone, Values: []string{"a", "b"}}}}}
		}
		utilruntime.Must(storage.StorageClasses().Informer().GetStore().Add(class))
	}
	utilruntime.Must(storage.CSIDrivers().Informer().GetStore().Add(&storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: "tracked." + driver}, Spec: storagev1.CSIDriverSpec{StorageCapacity: new(true), PreventPodSchedulingIfMissing: new(true)},
	}))
}

func newVolume(name string, affinity v1.NodeSelectorRequirement) *v1.PersistentVolume {
	return &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "1"}, Status: v1.PersistentVolumeStatus{Phase: v1.VolumeAvailable}, Spec: v1.PersistentVolumeSpec{
		Capacity: objects.Resources{v1.ResourceStorage: "1Gi"}.List(), AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}, StorageClassName: staticClass,
		PersistentVolumeSource: v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
		NodeAffinity:           &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{affinity}}}}},
	}}
}

// mount gives the pod a claim of its own name. With no volume, that waits for its first consumer.
func (r *rig) mount(pod *v1.Pod, class string, pv *v1.PersistentVolume) *v1.PersistentVolumeClaim {
	claim := &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, ResourceVersion: "1"}, Spec: v1.PersistentVolumeClaimSpec{
		AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}, StorageClassName: &class,
		Resources: v1.VolumeResourceRequirements{Requests: objects.Resources{v1.ResourceStorage: "1Gi"}.List()},
	}}
	if pv != nil {
		claim.Spec.VolumeName, claim.Annotations = pv.Name, map[string]string{volume.AnnBindCompleted: "yes"}
		pv.Spec.ClaimRef = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}
		utilruntime.Must(r.factory.Core().V1().PersistentVolumes().Informer().GetStore().Add(pv))
	}
	utilruntime.Must(r.factory.Core().V1().PersistentVolumeClaims().Informer().GetStore().Add(claim))
	pod.Spec.Volumes = append(pod.Spec.Volumes, v1.Volume{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}})
	return claim
}

func (w *world) volume(name string) *v1.PersistentVolume {
	pv := newVolume(name, oneOf(w.dice,
		v1.NodeSelectorRequirement{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{"a", oneOf(w.dice, "b", "c")}},
		v1.NodeSelectorRequirement{Key: v1.LabelHostname, Operator: oneOf(w.dice, v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn), Values: []string{w.someNode()}},
		v1.NodeSelectorRequirement{Key: "rack", Operator: v1.NodeSelectorOpGt, Values: []string{"1"}},
		v1.NodeSelectorRequirement{Key: "disk", Operator: v1.NodeSelectorOpDoesNotExist}))
	pv.Spec.Capacity = objects.Resources{v1.ResourceStorage: fmt.Sprint(1+w.IntN(9), "Gi")}.List()
	if w.oneIn(4) {
		pv.Labels = map[string]string{v1.LabelTopologyZone: "a__c"}
	}
	if w.oneIn(8) {
		pv.Spec.PersistentVolumeSource = v1.PersistentVolumeSource{GCEPersistentDisk: &v1.GCEPersistentDiskVolumeSource{PDName: name}}
	}
	return pv
}

func (w *world) addClaim(pod *v1.Pod) {
	if w.oneIn(2) {
		w.mount(pod, staticClass, w.volume(pod.Name))
	} else if claim := w.mount(pod, oneOf(w.dice, staticClass, zonalClass, trackedClass), nil); w.oneIn(6) {
		claim.Annotations = map[string]string{volume.AnnSelectedNode: w.someNode()}
	}
}

func (w *world) toggleFreeVolume() {
	toggle(w.dice, w.factory.Core().V1().PersistentVolumes().Informer().GetStore(), w.volume(fmt.Sprint("free-", w.IntN(3))))
}

// toggleCapacity leaves no two for one node, as upstream would take either.
func (w *world) toggleCapacity() {
	rack := fmt.Sprint(1 + w.IntN(4))
	toggle(w.dice, w.factory.Storage().V1().CSIStorageCapacities().Informer().GetStore(), &storagev1.CSIStorageCapacity{
		ObjectMeta: metav1.ObjectMeta{Name: rack}, StorageClassName: trackedClass, Capacity: resource.NewQuantity(w.Int64N(9)<<30, resource.BinarySI),
		NodeTopology: &metav1.LabelSelector{MatchLabels: map[string]string{"rack": rack}},
	})
}

func (w *world) limitAttachments() {
	node := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: w.someNode()}}
	for _, name := range []string{driver, "tracked." + driver}[:1+w.IntN(2)] {
		node.Spec.Drivers = append(node.Spec.Drivers, storagev1.CSINodeDriver{Name: name, Allocatable: &storagev1.VolumeNodeResources{Count: new(oneOf[int32](w.dice, 0, 1, 1, 2, 9))}})
	}
	toggle(w.dice, w.factory.Storage().V1().CSINodes().Informer().GetStore(), node)
}

// toggleAttachment is of a volume whose pod has gone.
func (w *world) toggleAttachment() {
	node := w.someNode()
	pv := newVolume("left-on-"+node, v1.NodeSelectorRequirement{})
	pv.Spec.StorageClassName = ""
	utilruntime.Must(w.factory.Core().V1().PersistentVolumes().Informer().GetStore().Add(pv))
	toggle(w.dice, w.factory.Storage().V1().VolumeAttachments().Informer().GetStore(), &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec:       storagev1.VolumeAttachmentSpec{Attacher: driver, NodeName: node, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: &pv.Name}},
	})
}

func TestSpreadPodsWithVolumesOnALargeCluster(t *testing.T) {
	r := newRig(t, testConfig(t), nil)
	r.addStorageClasses()
	for i := range 2 * maxVolumeChecks {
		node := objects.Node(fmt.Sprint("node-", i), objects.Native("8", "8Gi"))
		node.Labels[v1.LabelTopologyZone] = string(rune('a' + i%3))
		r.Cache.AddNode(r.logger, node)
	}
	inZone := v1.NodeSelectorRequirement{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{"c"}}
	inTree := newVolume("in-tree", inZone)
	inTree.Spec.PersistentVolumeSource = v1.PersistentVolumeSource{GCEPersistentDisk: &v1.GCEPersistentDiskVolumeSource{PDName: "disk"}}
	for name, tc := range map[string]struct {
		volume *v1.PersistentVolume
		want   fallback
	}{
		"zonal":   {volume: newVolume("zonal", inZone)},
		"local":   {volume: newVolume("local", v1.NodeSelectorRequirement{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: []string{"node-7"}})},
		"waiting": {},
		"in-tree": {inTree, byVolumes},
	} {
		t.Run(name, func(t *testing.T) {
			pod := stockPod().Named(name).Obj()
			pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{TopologyKey: v1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: v1.ScheduleAnyway}}
			r.mount(pod, zonalClass, tc.volume)
			r.wantPath(t, pod, tc.want)
			var covered tally
			if _, err := r.compare(pod, &covered); err != nil || covered.unfit > 0 {
				t.Errorf("%+v, %v", covered, err)
			}
		})
	}
}

// Random clusters seldom have two nodes that differ in nothing else.
func TestANodeThatMayBeAtItsAttachLimitLeavesItsGroup(t *testing.T) {
	limit := func(r *rig, node string, count int32) {
		utilruntime.Must(r.factory.Storage().V1().CSINodes().Informer().GetStore().Add(&storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: node},
			Spec:       storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: driver, Allocatable: &storagev1.VolumeNodeResources{Count: &count}}}},
		}))
	}
	withVolume := func(r *rig, name string) *v1.Pod {
		pod := stockPod().Named(name).Obj()
		r.mount(pod, staticClass, newVolume(name, v1.NodeSelectorRequirement{Key: "disk", Operator: v1.NodeSelectorOpDoesNotExist}))
		return pod
	}
	for name, fill := range map[string]func(*rig){
		"its limit falls": func(r *rig) { limit(r, "node-1", 0) },
		"a nominee takes the last place": func(r *rig) {
			nominee := withVolume(r, "nominee")
			nominee.Status.NominatedNodeName = "node-1"
			utilruntime.Must(r.factory.Core().V1().Pods().Informer().GetStore().Add(nominee))
			r.SchedulingQueue.Add(r.ctx, nominee)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, testConfig(t), nil)
			r.addNodes(3)
			for i := range 3 {
				limit(r, fmt.Sprint("node-", i), 1)
			}
			pod := withVolume(r, "pod")
			pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{TopologyKey: v1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: v1.ScheduleAnyway}}
			for _, feasible := range []int{3, 2} {
				if result, err := r.schedule(pod); err != nil || r.fellBack || result.FeasibleNodes != feasible {
					t.Fatalf("got %+v, %v, fell back %t; want %d feasible nodes", result, err, r.fellBack, feasible)
				}
				if feasible == 3 {
					fill(r)
				}
			}
		})
	}
}

func TestADiskInUseIsARefusalOfItsNodeAlone(t *testing.T) {
	disk := func(p *v1.Pod) {
		p.Spec.Volumes = []v1.Volume{{Name: "v", VolumeSource: v1.VolumeSource{ISCSI: &v1.ISCSIVolumeSource{IQN: "disk"}}}}
	}
	r := newRig(t, testConfig(t), nil)
	r.addNodes(3)
	utilruntime.Must(r.Cache.AddPod(r.logger, objects.Pod("holder").On("node-1").With(disk).Obj()))
	r.wantNode(t, objects.ReclaimedPod("pod", "1000", "1Gi").Scheduler("ebb-native").With(disk).Obj(), "")
}
