package crdwatch

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"
)

// Parsing returns a transform that has an informer keep only what parse makes of each object.
func Parsing[T any](parse func(*unstructured.Unstructured) T) cache.TransformFunc {
	return func(object any) (any, error) {
		if raw, ok := object.(*unstructured.Unstructured); ok {
			return parse(raw), nil
		}
		return object, nil
	}
}
