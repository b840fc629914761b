package kube

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// AnnotationPatch returns a merge patch that sets annotations, and removes those whose value is empty.
// A UID cannot change, so the patch fails on another object of the same name.
func AnnotationPatch(uid types.UID, annotations map[string]string) []byte {
	var patch struct {
		Metadata struct {
			UID         types.UID          `json:"uid"`
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Annotations = uid, map[string]*string{}
	for key, value := range annotations {
		if patch.Metadata.Annotations[key] = nil; value != "" {
			patch.Metadata.Annotations[key] = &value
		}
	}
	data, err := json.Marshal(patch)
	utilruntime.Must(err) // Strings always encode.
	return data
}
