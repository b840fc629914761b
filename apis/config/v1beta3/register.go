// Package v1beta3 brings back kubescheduler.config.k8s.io/v1beta3, which
// upstream has removed. Each of its fields is in v1 with the same meaning, so
// its types are v1's under the old version, and the two cannot drift apart.
package v1beta3

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	configv1 "k8s.io/kube-scheduler/config/v1"

	v1 "github.com/ebb-scheduler/ebb/apis/config/v1"
)

// SchemeGroupVersion is the version that these files name.
var SchemeGroupVersion = schema.GroupVersion{Group: configv1.GroupName, Version: "v1beta3"}

// AddToScheme registers ebb's v1 types, and then makes every v1 kind that the
// scheme knows, upstream's included, a v1beta3 kind too.
func AddToScheme(scheme *runtime.Scheme) error {
	if err := v1.AddToScheme(scheme); err != nil {
		return err
	}
	for kind := range scheme.KnownTypes(v1.SchemeGroupVersion) {
		object, err := scheme.New(v1.SchemeGroupVersion.WithKind(kind))
		if err != nil {
			return err
		}
		scheme.AddKnownTypeWithName(SchemeGroupVersion.WithKind(kind), object)
	}
	return nil
}
