package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	schedulingv1alpha1 "sigs.k8s.io/scheduler-plugins/apis/scheduling/v1alpha1"

	"github.com/ebb-scheduler/ebb/internal/cli/manifest"
	"github.com/ebb-scheduler/ebb/internal/cli/snapshot"
)

// maxPods is the most that one run simulates.
const maxPods = 200_000

// Input is what the user's files ask for.
type Input struct {
	workloads []workload
	// companions go into the cluster along with the workloads.
	companions map[snapshot.Kind][]snapshot.Object
	notes      []string
}

type workload struct {
	*manifest.Workload
	source          manifest.Object
	namespace, name string
	replicas        int
}

func (w workload) String() string { return w.source.Kind + " " + w.namespace + "/" + w.name }

// makesUpNames reports whether its pods may have any names that are free.
func (w workload) makesUpNames() bool {
	_, stateful := w.Object.(*appsv1.StatefulSet)
	return !stateful && (w.PodPath != nil || w.source.Name == "")
}

// Parse decodes the objects strictly. Those without a namespace get the given one.
func Parse(objects []manifest.Object, namespace string) (*Input, error) {
	in := &Input{companions: map[snapshot.Kind][]snapshot.Object{}}
	seen, pods := map[string]manifest.Object{}, 0
	for _, object := range objects {
		if kind, _ := snapshot.KindOf(object.GroupVersionKind()); kind == snapshot.PodGroups || kind == snapshot.PriorityClasses {
			if err := in.addCompanion(kind, object, namespace); err != nil {
				return nil, err
			}
			continue
		}
		decoded, err := object.Workload()
		if err != nil {
			return nil, err
		}
		replicas, simulated := replicasOf(decoded)
		if !simulated {
			in.notes = append(in.notes, fmt.Sprintf("skipped %s: only Pods, Deployments, ReplicaSets, StatefulSets, Jobs and PodGroups are simulated", object))
			continue
		}

		meta := decoded.Object.(metav1.Object)
		w := workload{decoded, object, cmp.Or(object.Namespace, namespace), cmp.Or(object.Name, strings.TrimSuffix(meta.GetGenerateName(), "-")), replicas}
		switch earlier, repeated := seen[w.String()]; {
		case w.name == "":
			return nil, object.Wrap(errors.New("metadata.name is required"))
		case object.Name != "" && !isName(object.Name):
			return nil, object.Wrap(errBadName)
		case replicas < 0:
			return nil, object.Wrap(errors.New("spec: the number of pods must not be negative"))
		case repeated && object.Name != "":
			return nil, object.Wrap(fmt.Errorf("metadata.name: it is also in %s", earlier.Origin))
		}
		if pods += replicas; pods > maxPods {
			return nil, object.Wrap(fmt.Errorf("this makes %d pods, and the limit is %d", pods, maxPods))
		}
		seen[w.String()] = object
		in.workloads = append(in.workloads, w)
	}
	if len(in.workloads) == 0 {
		return nil, errors.New(strings.Join(append(in.notes, "the input has no Pod, Deployment, ReplicaSet, StatefulSet or Job"), "\n"))
	}
	return in, nil
}

func (in *Input) addCompanion(kind snapshot.Kind, raw manifest.Object, namespace string) error {
	if kind == snapshot.PodGroups {
		// It is kept unstructured, which would let a misspelt field through.
		if err := raw.Decode(&schedulingv1alpha1.PodGroup{}); err != nil {
			return err
		}
	}
	object, err := snapshot.Decode(kind, raw, manifest.Object.Decode)
	if err != nil {
		return err
	}
	if !isName(object.GetName()) {
		return raw.Wrap(errBadName)
	}
	if kind == snapshot.PodGroups {
		object.SetNamespace(cmp.Or(raw.Namespace, namespace))
	}
	in.companions[kind] = append(in.companions[kind], object)
	return nil
}

var errBadName = errors.New(`metadata.name: a name has at most 253 lower-case letters, digits, "-" and ".", and starts and ends with a letter or digit`)

func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// replicasOf returns how many pods a workload runs at once.
func replicasOf(w *manifest.Workload) (replicas int, simulated bool) {
	if w == nil {
		return 0, false
	}
	switch o := w.Object.(type) {
	case *v1.Pod:
		return 1, true
	case *appsv1.Deployment:
		return int(ptr.Deref(o.Spec.Replicas, 1)), true
	case *appsv1.ReplicaSet:
		return int(ptr.Deref(o.Spec.Replicas, 1)), true
	case *appsv1.StatefulSet:
		return int(ptr.Deref(o.Spec.Replicas, 1)), true
	case *batchv1.Job:
		parallelism := ptr.Deref(o.Spec.Parallelism, 1)
		return int(min(parallelism, ptr.Deref(o.Spec.Completions, parallelism))), true
	default:
		return 0, false
	}
}
