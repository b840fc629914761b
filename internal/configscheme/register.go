// Package configscheme teaches upstream's config loader ebb's arguments, the
// v1beta3 format and its migration. Upstream decodes with global schemes, so
// importing this package is the only way in for builds that use its command.
package configscheme

import (
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	schedulerconfigv1 "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"

	"github.com/ebb-scheduler/ebb/apis/config"
	"github.com/ebb-scheduler/ebb/apis/config/v1beta3"
	"github.com/ebb-scheduler/ebb/internal/migrate"
)

func init() {
	// The first decodes files; the second defaults and converts the arguments in them.
	for _, s := range []*runtime.Scheme{scheme.Scheme, schedulerconfigv1.GetPluginArgConversionScheme()} {
		utilruntime.Must(config.AddToScheme(s))
		utilruntime.Must(v1beta3.AddToScheme(s))
	}

	// Defaulting is the one step between upstream's decoding and its validation.
	scheme.Scheme.AddTypeDefaultingFunc(&configv1.KubeSchedulerConfiguration{}, func(object any) {
		cfg := object.(*configv1.KubeSchedulerConfiguration)
		for _, warning := range migrate.Config(cfg) {
			warning.Log(klog.Background())
		}
		schedulerconfigv1.SetObjectDefaults_KubeSchedulerConfiguration(cfg)
	})
}
