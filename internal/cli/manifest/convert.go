package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/ebb-scheduler/ebb/internal/policy/convert"
)

// A Converter moves the labelled pods and templates of manifests onto lent capacity.
type Converter struct {
	Adoption convert.Options
	// All adds the label where it is missing.
	All bool
	// Leave is told of each workload that is not converted.
	Leave func(object Object, reason string)
}

// Convert returns every object, converted or not, and all the errors.
func (c Converter) Convert(objects []Object) ([]unstructured.Unstructured, error) {
	converted := make([]unstructured.Unstructured, len(objects))
	var errs []error
	for i, object := range objects {
		content, err := c.convert(object)
		if err == nil {
			err = utiljson.Unmarshal(content, &converted[i].Object)
			converted[i].SetGroupVersionKind(object.GroupVersionKind())
		}
		errs = append(errs, err)
	}
	return converted, errors.Join(errs...)
}

// convert returns the object's JSON, changed only where the rewrite changes it.
func (c Converter) convert(object Object) ([]byte, error) {
	workload, err := object.Workload()
	if err != nil {
		return nil, err
	}
	if workload == nil {
		if bytes.Contains(object.JSON, []byte(`"`+convert.Label+`"`)) {
			c.Leave(object, "only the pod templates of Kubernetes' own workload kinds are converted")
		}
		return object.JSON, nil
	}
	if reason := c.reasonToLeave(workload); reason != "" {
		c.Leave(object, reason)
		return object.JSON, nil
	}

	// Charts often write a pull secret with no name. The API server takes it, but
	// a patch cannot be worked out over it. The source keeps its own list.
	workload.PodSpec.ImagePullSecrets = nil
	before, err := json.Marshal(workload.Object)
	if err != nil {
		return nil, object.Wrap(err)
	}
	metav1.SetMetaDataLabel(workload.PodMeta, convert.Label, "true")
	if err := c.Adoption.Rewrite(workload.PodMeta, workload.PodSpec); err != nil {
		return nil, object.Wrap(err)
	}
	content, err := applyChange(object.JSON, before, workload)
	if err != nil {
		return nil, object.Wrap(err)
	}
	return content, nil
}

// applyChange patches the source with what has changed in the workload since
// before. Printing the workload itself would add empty fields and respell others.
func applyChange(source, before []byte, workload *Workload) ([]byte, error) {
	after, err := json.Marshal(workload.Object)
	if err != nil {
		return nil, err
	}
	patch, err := strategicpatch.CreateTwoWayMergePatch(before, after, workload.Object)
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(source, patch, workload.Object)
}

func (c Converter) reasonToLeave(workload *Workload) string {
	value, hasLabel := workload.PodMeta.Labels[convert.Label]
	switch {
	case !hasLabel && !c.All:
		return fmt.Sprintf(`add %s: "true" to %s, or pass --all`, convert.Label, workload.PodPath.Child("metadata", "labels"))
	case hasLabel && !convert.Labelled(workload.PodMeta):
		return fmt.Sprintf(`its label %s is %q, not "true"`, convert.Label, value)
	default:
		return convert.Exemption(workload.PodMeta)
	}
}
